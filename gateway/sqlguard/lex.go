package sqlguard

import (
	"iter"
	"strconv"
	"strings"
)

// This lexer finds literals without a call into C, also in text that is not
// valid SQL. What a statement means is left to the parser.

type tokenKind uint8

const (
	tokenSymbol tokenKind = iota
	tokenSpace            // comments too
	tokenWord
	tokenQuoted
	// The rest are literals. A plain one has a value that is clear from its text.
	tokenPlainString
	tokenPlainNumber
	tokenOtherLiteral
	tokenUnclosed
)

type token struct {
	kind  tokenKind
	start int
	text  string
}

func tokens(sql string) iter.Seq[token] {
	return func(yield func(token) bool) {
		for start := 0; start < len(sql); {
			kind, size := scanToken(sql[start:])
			if !yield(token{kind, start, sql[start : start+size]}) {
				return
			}
			start += size
		}
	}
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 || c == '_' || c >= 0x80 }
func isSpace(c byte) bool  { return c == ' ' || c-'\t' < 5 }
func isInWord(c byte) bool { return isLetter(c) || isDigit(c) || c == '$' }

// skip returns the first offset from i whose byte is not wanted.
func skip(s string, i int, wanted func(byte) bool) int {
	for i < len(s) && wanted(s[i]) {
		i++
	}
	return i
}

func scanToken(s string) (kind tokenKind, size int) {
	switch c := s[0]; {
	case isLetter(c):
		if len(s) > 1 && s[1] == '\'' && strings.ContainsRune("ebxn", rune(c|0x20)) {
			kind, size = scanString(s[1:], c|0x20 == 'e')
			return max(kind, tokenOtherLiteral), size + 1
		}
		return tokenWord, skip(s, 1, isInWord)
	case isSpace(c):
		return tokenSpace, skip(s, 1, isSpace)
	case isDigit(c), c == '.' && len(s) > 1 && isDigit(s[1]):
		return scanNumber(s)
	case c == '\'':
		return scanString(s, false)
	case c == '"':
		if size = closeQuote(s, false); size < 0 {
			return tokenUnclosed, len(s)
		}
		return tokenQuoted, size
	case c == '$':
		return scanDollar(s)
	case strings.HasPrefix(s, "--"):
		return tokenSpace, skip(s, 2, func(c byte) bool { return c != '\n' && c != '\r' })
	case strings.HasPrefix(s, "/*"):
		return tokenSpace, commentSize(s)
	}
	return tokenSymbol, 1
}

func scanNumber(s string) (tokenKind, int) {
	plain := skip(s, 0, isDigit)
	if strings.HasPrefix(s[plain:], ".") {
		plain = skip(s, plain+1, isDigit)
	}
	// The parser drops a whole number's leading zeros, and the sign of a zero.
	end := skip(s, plain, func(c byte) bool { return isInWord(c) || c == '.' })
	if end > plain || s[0] == '0' && !strings.Contains(s[:plain], ".") {
		return tokenOtherLiteral, end
	}
	return tokenPlainNumber, plain
}

// closeQuote returns the size of the quoted text that starts s, or -1.
func closeQuote(s string, backslashes bool) int {
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && backslashes, s[i] == s[0] && i+1 < len(s) && s[i+1] == s[0]:
			i++
		case s[i] == s[0]:
			return i + 1
		}
	}
	return -1
}

// scanString also takes the parts that continue a string on later lines.
func scanString(s string, backslashes bool) (tokenKind, int) {
	kind, end := tokenPlainString, 0
	for {
		size := closeQuote(s[end:], backslashes)
		if size < 0 {
			return tokenUnclosed, len(s)
		}
		end += size
		next := end
		for next < len(s) && (isSpace(s[next]) || strings.HasPrefix(s[next:], "--")) {
			_, size = scanToken(s[next:])
			next += size
		}
		if next == len(s) || s[next] != '\'' {
			return kind, end
		}
		kind, end = tokenOtherLiteral, next
	}
}

func scanDollar(s string) (tokenKind, int) {
	if end := skip(s, 1, isDigit); end > 1 {
		return tokenOtherLiteral, end
	}
	end := skip(s, 1, func(c byte) bool { return isLetter(c) || isDigit(c) })
	if end == len(s) || s[end] != '$' {
		return tokenSymbol, 1
	}
	tag := s[:end+1]
	size := strings.Index(s[len(tag):], tag)
	if size < 0 {
		return tokenUnclosed, len(s)
	}
	return tokenOtherLiteral, size + 2*len(tag)
}

func commentSize(s string) int {
	for i, depth := 0, 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

// slot is a plain literal: a part of a statement that its shape leaves open.
type slot struct {
	start int
	value string
}

// shapeOf returns a key that two statements share when they differ in nothing
// but the values of plain literals. A number's type is part of the shape.
func shapeOf(sql string) (key string, slots []slot) {
	shape, copied := make([]byte, 0, len(sql)+16), 0
	for t := range tokens(sql) {
		if t.kind != tokenPlainString && t.kind != tokenPlainNumber {
			continue
		}
		shape, copied = append(append(shape, sql[copied:t.start]...), 0), t.start+len(t.text)
		if t.kind == tokenPlainString {
			slots = append(slots, slot{t.start, strings.ReplaceAll(t.text[1:len(t.text)-1], "''", "'")})
		} else {
			slots = append(slots, slot{t.start, t.text})
			of, digits := numberType(t.text)
			shape = strconv.AppendInt(append(shape, 'A'+byte(of.kind)), int64(digits), 10)
			shape = strconv.AppendInt(append(shape, '.'), int64(of.scale), 10)
		}
		shape = append(shape, 0)
	}
	return string(append(shape, sql[copied:]...)), slots
}

// Redact replaces each literal with ?, drops the comments and folds the white
// space. The text need not be valid SQL.
func Redact(sql string) string { return redact(sql, false) }

func redact(sql string, valid bool) string {
	out, firstString := make([]byte, 0, len(sql)), -1
	for t := range tokens(sql) {
		switch end := t.start + len(t.text); {
		case t.kind == tokenSpace:
			if len(out) > 0 && out[len(out)-1] != ' ' {
				out = append(out, ' ')
			}
		case t.kind < tokenPlainString:
			out = append(out, t.text...)
		default:
			quoted := t.kind == tokenUnclosed || strings.HasSuffix(t.text, "'")
			if quoted && firstString < 0 {
				firstString = len(out)
			}
			// After 'O'Brien' the quotes are out of step, and there is no telling since when.
			if t.kind == tokenUnclosed || !valid && quoted && end < len(sql) && (isInWord(sql[end]) || strings.HasSuffix(t.text, `\'`) && t.text != `'\'`) {
				return string(out[:firstString]) + "? ..."
			}
			out = append(out, '?')
		}
	}
	return strings.TrimSpace(string(out))
}

// tokenAt returns the token that starts at an offset or, for an operator, the run of symbols.
func tokenAt(sql string, offset int) string {
	if offset >= len(sql) {
		return ""
	}
	rest := sql[offset:]
	_, size := scanToken(rest)
	return rest[:max(size, skip(rest, 0, func(c byte) bool { return strings.IndexByte("+-*/<>=~!@#%^&|?:", c) >= 0 }))]
}
