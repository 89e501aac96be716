// Package dialect says how each engine spells the SQL that Sluice writes. It is pure.
package dialect

import (
	"strconv"
	"strings"
)

// Dialect is a table of spellings. Each template is a format string for
// fmt.Sprintf, whose arguments are SQL.
type Dialect struct {
	// Name is the dialect that describe reports.
	Name string
	// Quote makes an identifier of any name.
	Quote func(name string) string
	// Placeholder spells the nth argument, counted from 1.
	Placeholder func(n int) string
	// Text turns a value into text.
	Text string
	// Pseudonym is the first 32 hex digits of HMAC-SHA256. It takes the text,
	// then the inner and the outer padded key in hex.
	Pseudonym string
	// Truncate takes a grain and a time. Weeks start on Monday. The result has
	// a zone only if the input has one, so a date gives a plain timestamp.
	Truncate string
	// Fence ends a subquery so that nothing outside it is evaluated on a row
	// that its WHERE clause drops.
	Fence string
	// FreeSQL is nil for an engine that cannot run a caller's own statements.
	FreeSQL *FreeSQL
}

// Postgres is PostgreSQL 11 or later.
var Postgres = &Dialect{
	Name:        "postgres",
	Quote:       doubleQuoted,
	Placeholder: dollar,
	Text:        "CAST(%s AS text)",
	Pseudonym:   "left(encode(sha256(decode(%[3]s, 'hex') || sha256(decode(%[2]s, 'hex') || convert_to(%[1]s, 'UTF8'))), 'hex'), 32)",
	Truncate:    "DATE_TRUNC('%s', (%s) + INTERVAL '0')", // a bare date would be given a zone
	Fence:       "OFFSET 0",
	FreeSQL:     postgresSQL,
}

// DuckDB is DuckDB 2.
var DuckDB = &Dialect{
	Name:        "duckdb",
	Quote:       doubleQuoted,
	Placeholder: dollar,
	Text:        "CAST(%s AS VARCHAR)",
	Pseudonym:   "left(sha256(unhex(%[3]s) || unhex(sha256(unhex(%[2]s) || encode(%[1]s)))), 32)",
	Truncate:    "DATE_TRUNC('%s', %s)",
	Fence:       "OFFSET 0",
	FreeSQL:     duckDBSQL,
}

func doubleQuoted(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

func dollar(n int) string { return "$" + strconv.Itoa(n) }
