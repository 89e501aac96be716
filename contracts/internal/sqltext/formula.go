package sqltext

import (
	"errors"
	"slices"
	"strings"
)

// Piece is a stretch of an expression: SQL, and then a name unless the expression ends.
type Piece struct{ SQL, Name string }

// Split cuts the expression at each of its Columns. A keyword counts as one
// too when it is known, unless SQL's own grammar needs the word.
func (x Text) Split(known func(name string) bool) []Piece {
	columns := map[string]bool{}
	for _, name := range x.Columns() {
		columns[name] = true
	}
	var pieces []Piece
	copied := 0
	for i, t := range x.tokens {
		grammar := t.kind == word && (operatorWords[t.lower()] || valueWords[t.lower()] || t.isWord("end"))
		if x.mayBeColumn(i) && !grammar && (columns[t.text] || known(t.text)) {
			pieces = append(pieces, Piece{x.sql[copied:t.start], t.text})
			copied = t.end
		}
	}
	return append(pieces, Piece{SQL: x.sql[copied:]})
}

func (t token) isWord(lower string) bool { return t.kind == word && t.lower() == lower }

// GuardDivisors rewrites the expression so that dividing by zero gives null and
// / keeps its fraction. divides reports whether there is such a /.
func (x Text) GuardDivisors() (sql string, divides bool, err error) {
	closers := x.closers()
	before, after := make([]string, len(x.tokens)), make([]string, len(x.tokens))
	for i, t := range x.tokens {
		if !t.is("/") && !t.is("%") || x.at(i+1).is("/") {
			continue
		}
		last, ok := x.divisorEnd(i+1, closers)
		if !ok {
			return "", false, errors.New("it is not clear where a divisor ends: put it in brackets")
		}
		if t.is("/") && !x.at(i-1).is("/") {
			// A decimal, unlike a float, can still be given to PostgreSQL's round(x, digits).
			after[last], divides = " + 0.0", true
		}
		before[i+1] = "NULLIF("
		after[last] += ", 0)"
	}
	var out strings.Builder
	copied := 0
	for i, t := range x.tokens {
		out.WriteString(x.sql[copied:t.start] + before[i] + x.sql[t.start:t.end] + after[i])
		copied = t.end
	}
	return out.String(), divides, nil
}

// closers finds the token that closes each bracket and each CASE. It is zero for other tokens.
func (x Text) closers() []int {
	closers := make([]int, len(x.tokens)+1)
	var brackets, cases []int
	for i, t := range x.tokens {
		switch {
		case t.is("("):
			brackets = append(brackets, i)
		case t.is(")"):
			closers[brackets[len(brackets)-1]], brackets = i, brackets[:len(brackets)-1]
		case t.isWord("case"):
			cases = append(cases, i)
		case t.isWord("end") && len(cases) > 0:
			closers[cases[len(cases)-1]], cases = i, cases[:len(cases)-1]
		}
	}
	return closers
}

// divisorEnd returns the last token of the operand that starts at i, with all that binds tighter than a division.
func (x Text) divisorEnd(i int, closers []int) (last int, ok bool) {
	for {
		for x.at(i).is("-") || x.at(i).is("+") {
			i++
		}
		switch t := x.at(i); {
		case t.is("(") || t.isWord("case"):
			if i = closers[i]; i == 0 {
				return 0, false
			}
		case t.isName() && x.at(i+1).is("("):
			i = closers[i+1]
		case !t.isName() && t.kind != number:
			return 0, false
		}
		next := x.at(i + 1)
		if !next.is("::") && !next.is("^") && !next.is("**") && !next.isWord("over") {
			ends := next.kind == word && (operatorWords[next.lower()] || next.isWord("end"))
			return i, ends || next.kind == edge || slices.ContainsFunc(strings.Fields(") ] , + - * / % < > = !"), next.is)
		}
		i += 2
	}
}
