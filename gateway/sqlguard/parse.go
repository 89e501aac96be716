package sqlguard

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	pgquery "github.com/pganalyze/pg_query_go/v6"
	"github.com/pganalyze/pg_query_go/v6/parser"
)

// The limits on a statement. The parser recurses in C, where running out of
// stack ends the process, so the first three are checked before it runs.
const (
	maxBytes    = 256 << 10
	maxBrackets = 100
	// maxOperators counts the tokens that can deepen the tree: all but names, literals, commas and ")".
	maxOperators = 4000
	maxDepth     = 500
	// maxReads counts tables, with each use of a CTE written out.
	maxReads = 1000
	// maxColumns is the most that PostgreSQL selects.
	maxColumns = 1664
	// maxPrinted bounds one expression of the compiled statement, and maxWork all
	// of them together. Some spellings repeat an operand, so nesting multiplies them.
	maxPrinted = 8 << 20
	maxWork    = 128 << 20
	// columnCost is what a relation's column counts as, in bytes.
	columnCost = 32
)

const (
	splitIt    = "Split the work into smaller statements."
	onlySelect = "Send one SELECT, which may start with WITH."
)

// tree is a statement that uses only allowed syntax, with its tables found.
type tree struct {
	root   *selectStmt
	tables []string
	// offsets are where each table is first named.
	offsets []int
}

func checkText(sql string) *Error {
	switch {
	case len(sql) > maxBytes:
		return errorAt(sql, nowhere, splitIt, "The statement is longer than %d bytes.", maxBytes)
	case strings.IndexByte(sql, 0) >= 0 || !utf8.ValidString(sql):
		return errorAt(sql, nowhere, "Remove it.", "The statement holds a NUL character, or a byte that is not UTF-8.")
	}
	return nil
}

func parse(sql string, used features) (_ *tree, fault *Error) {
	defer caught(&fault)
	if fault = checkTokens(sql); fault != nil {
		return nil, fault
	}
	text, err := pgquery.ParseToJSON(sql)
	if err != nil {
		return nil, syntaxError(sql, err)
	}
	var parsed struct {
		Version    int `json:"version"`
		Statements []struct {
			Node   *node `json:"stmt"`
			Start  int   `json:"stmt_location"`
			Length int   `json:"stmt_len"`
		} `json:"stmts"`
	}
	err = json.Unmarshal([]byte(text), &parsed, json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	switch statements := parsed.Statements; {
	case len(statements) > 1:
		return nil, errorAt(sql, firstToken(sql, statements[0].Start+statements[0].Length+1), onlySelect, "There is more than one statement.")
	case err != nil:
		return nil, unknownSyntax(sql, text, err)
	case len(statements) == 0:
		return nil, errorAt(sql, nowhere, onlySelect, "There is no statement.")
	}
	return survey(sql, parsed.Statements[0].Node, used), nil
}

func checkTokens(sql string) *Error {
	scanned, err := pgquery.Scan(sql)
	if err != nil {
		return syntaxError(sql, err)
	}
	brackets, operators := 0, 0
	for _, t := range scanned.Tokens {
		switch t.Token {
		case pgquery.Token_IDENT, pgquery.Token_ICONST, pgquery.Token_FCONST, pgquery.Token_SCONST,
			pgquery.Token_ASCII_44, pgquery.Token_SQL_COMMENT, pgquery.Token_C_COMMENT:
			continue
		case pgquery.Token_ASCII_41, pgquery.Token_ASCII_93:
			brackets--
			continue
		case pgquery.Token_ASCII_40, pgquery.Token_ASCII_91:
			brackets++
		case pgquery.Token_UIDENT, pgquery.Token_USCONST:
			// With UESCAPE a literal would decide a name, and the shape would not tell the tables.
			return errorAt(sql, int(t.Start), "Write the characters themselves.", "U& escapes are not supported.")
		case pgquery.Token_Op:
			if i := strings.IndexByte(sql[t.Start:t.End], '`'); i >= 0 {
				return errorAt(sql, int(t.Start)+i, `Put a name in double quotes: "order date".`, "Backticks are not PostgreSQL syntax.")
			}
		default:
		}
		if operators++; operators > maxOperators {
			return errorAt(sql, int(t.Start), "Write a long chain of OR as IN (...). "+splitIt, "The statement has more than %d keywords, operators and brackets.", maxOperators)
		}
		if brackets > maxBrackets {
			return errorAt(sql, int(t.Start), splitIt, "Brackets are nested more than %d deep.", maxBrackets)
		}
	}
	return nil
}

// syntaxError keeps of the parser's message only what comes before any quotation.
func syntaxError(sql string, err error) *Error {
	offset, cause := nowhere, "syntax error"
	if failure, ok := errors.AsType[*parser.Error](err); ok {
		cause, _, _ = strings.Cut(failure.Message, " at or near")
		cause, _, _ = strings.Cut(cause, `"`)
		if failure.Cursorpos > 0 {
			characters := []rune(sql)
			offset = len(string(characters[:min(failure.Cursorpos-1, len(characters))]))
		}
	}
	if foreign := foreignSyntax(sql, offset); foreign != nil {
		return foreign
	}
	return errorAt(sql, offset, "Write PostgreSQL syntax, whatever the engine. A name that is also a keyword needs double quotes.",
		"The statement cannot be parsed: %s.", strings.TrimSpace(cause))
}

var locationPattern = regexp.MustCompile(`"location":(\d+)`)

// unknownSyntax words the failure to decode a tree.
func unknownSyntax(sql, text string, err error) *Error {
	unknown, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return tooDeep(sql)
	}
	name := unknown.JSONPointer.LastToken()
	if strings.HasSuffix(name, "Stmt") {
		offset := firstToken(sql, 0)
		if strings.Contains(string(unknown.JSONPointer), "ctequery") {
			offset = findWord(sql, strings.TrimSuffix(name, "Stmt"))
		}
		return errorAt(sql, offset, onlySelect+" The describe tool lists tables and columns, and dry_run estimates a cost.", "Only SELECT can be run.")
	}
	hint, known := refusedSyntax[name]
	if !known {
		hint = refusal{what: "The syntax " + name, fix: "Write it with plain SELECT clauses, operators and functions."}
	}
	offset := findWord(sql, hint.word)
	if found := locationPattern.FindStringSubmatch(text[unknown.ByteOffset:]); offset == nowhere && found != nil {
		offset, _ = strconv.Atoi(found[1])
	}
	return errorAt(sql, offset, hint.fix, "%s is not supported.", hint.what)
}

func tooDeep(sql string) *Error {
	return errorAt(sql, nowhere, splitIt, "The statement is nested, or chained, more than %d deep.", maxDepth)
}

// firstToken is the offset of the first token from an offset on.
func firstToken(sql string, from int) int {
	for t := range tokens(sql) {
		if t.start >= from && t.kind != tokenSpace {
			return t.start
		}
	}
	return nowhere
}

// findWord is the offset of a keyword's first use.
func findWord(sql, word string) int {
	for t := range tokens(sql) {
		if t.kind == tokenWord && strings.EqualFold(t.text, word) {
			return t.start
		}
	}
	return nowhere
}
