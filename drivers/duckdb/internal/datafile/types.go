package datafile

import (
	"fmt"
	"strconv"
)

// DuckDB's casts round, and read 01/02/03 as a day in the year 1. So a text is
// cast only once it is known to be in a plain spelling that the type holds exactly.

const (
	plainDay   = `\d{4}-\d\d-\d\d`
	plainClock = `\d\d?:\d\d(:[0-5]\d(\.\d{1,9}0*)?)?`
	plainZone  = `(Z|[+-]\d\d(:?\d\d)?)?`
	plainFloat = `[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?`
	notANumber = `(?i:nan|[+-]?inf(inity)?)`
)

var types = map[kind]struct{ sql, pattern, want string }{
	kindText:      {sql: "VARCHAR"},
	kindStored:    {sql: "VARCHAR"},
	kindInteger:   {"BIGINT", `[+-]?\d+(\.0*)?`, "a whole number of at most 64 bits"},
	kindDecimal:   {"", `[+-]?(\d+\.?\d*|\.\d+)([eE]-\d{1,2})?`, "a number of at most 38 digits"},
	kindFloat:     {"DOUBLE", plainFloat + "|" + notANumber, "a number"},
	kindBoolean:   {"BOOLEAN", `(?i)true|false`, "true or false, yes or no, or 1 or 0"},
	kindDate:      {"DATE", plainDay + `([ T]00:00(:00(\.0+)?)?(Z|\+00(:?00)?)?)?`, "a date with a four-digit year and no time of day, such as 2024-01-31"},
	kindTimestamp: {"TIMESTAMP", plainDay + `([ T]` + plainClock + plainZone + `)?`, "a timestamp with a four-digit year, such as 2024-01-31 13:45:00"},
	kindZoned:     {"TIMESTAMPTZ", plainDay + `([ T]` + plainClock + plainZone + `)?`, "a timestamp with a four-digit year, such as 2024-01-31 13:45:00+02:00"},
	kindTime:      {"TIME", `\d\d?:\d\d(:[0-5]\d(\.\d{1,6}0*)?)?`, "a time such as 13:45:00"},
	kindInterval:  {"INTERVAL", `(-?\d+ [a-z]+ ?)*(-?\d+:\d\d:\d\d(\.\d{1,6})?|-?\d+\.\d{1,6} seconds)?`, "a duration such as P1DT2H or 1 day 02:00:00"},
	kindUUID:      {"UUID", `\{?[[:xdigit:]-]{32,36}\}?`, "a UUID"},
	kindDocument:  {"JSON", "", "valid JSON"},
}

// typeAt is the column's type, given the digits that its values have after the point.
func (c column) typeAt(fraction int) string {
	switch {
	case c.precision > 0:
		return fmt.Sprintf("DECIMAL(%d,%d)", c.precision, c.scale)
	case c.kind == kindDecimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", maxDigits, fraction)
	case fraction > 6 && c.kind.dated():
		return types[c.kind].sql + "_NS"
	}
	return types[c.kind].sql
}

// holds is SQL for whether the column's type holds a text exactly.
func (c column) holds(text string) string {
	spelt := matches(text, types[c.kind].pattern)
	switch c.kind {
	case kindDocument:
		return fmt.Sprintf("json_valid(%s)", text)
	case kindDecimal:
		return spelt // size checks the rest
	case kindFloat:
		// An exponent beyond the type's range would give an infinity or a zero.
		return fmt.Sprintf("%s AND CASE WHEN isfinite(TRY_CAST(%[2]s AS DOUBLE)) AND TRY_CAST(%[2]s AS DOUBLE) <> 0 THEN true ELSE %s END",
			spelt, text, matches(text, `[+-]?[0.]+([eE].*)?|`+notANumber))
	default:
		return fmt.Sprintf("%s AND TRY_CAST(%s AS %s) IS NOT NULL", spelt, text, types[c.kind].sql)
	}
}

// widths are aggregates: the most digits before the point and after it. For a
// timestamp, any year that nanoseconds cannot reach counts as a digit before.
func (c column) widths(text string) (whole, fraction string) {
	switch c.kind {
	case kindDecimal:
		// A declared scale takes any number of zeros at the end.
		zeros := ""
		if c.precision > 0 {
			zeros = "0*"
		}
		length := func(pattern string) string { return fmt.Sprintf("strlen(regexp_extract(%s, '%s', 1))", text, pattern) }
		shift := fmt.Sprintf("coalesce(TRY_CAST(split_part(lower(%s), 'e-', 2) AS INTEGER), 0)", text)
		// Most values need no capture, which is many times slower than a match.
		simple := matches(text, `[1-9]\d*(\.\d+)?`)
		point := fmt.Sprintf("strpos(%s || '.', '.')", text)
		after := fmt.Sprintf("greatest(strlen(%s) - %s, 0)", text, point)
		short := simple
		if c.precision > 0 {
			short = fmt.Sprintf("%s <= %d AND %s", after, c.scale, simple)
		}
		return fmt.Sprintf("max(CASE WHEN %s THEN %s - 1 ELSE %s - %s END)", simple, point, length(`^[+-]?0*(\d*)`), shift),
			fmt.Sprintf("max(CASE WHEN %s THEN %s ELSE %s + %s END)", short, after, length(`\.(\d*?)`+zeros+`(?:\D|$)`), shift)
	case kindTimestamp, kindZoned:
		return fmt.Sprintf("max(CAST(%s NOT BETWEEN '1678' AND '2262' AS INTEGER))", text),
			fmt.Sprintf("max(CASE WHEN strlen(%[1]s) < 26 THEN 0 WHEN regexp_matches(%[1]s, '\\.\\d{6}0*[1-9]') THEN 9 ELSE 0 END)", text)
	default:
		return "0", "0"
	}
}

// size fixes the cell's type and SQL from what widths found, or reports that no type is wide enough.
func (c *cell) size(wholeDigits, fractionDigits string) bool {
	whole, _ := strconv.Atoi(wholeDigits) // empty when the column has no values
	fraction, _ := strconv.Atoi(fractionDigits)
	whole = max(whole, 0)
	c.sqlType = c.typeAt(fraction)
	through := c.sqlType
	switch {
	case c.precision > 0:
		if fraction > c.scale || whole > c.precision-c.scale {
			return false
		}
	case c.kind == kindDecimal:
		if whole+fraction > maxDigits {
			return false
		}
		c.measured, c.whole, c.scale = true, whole, fraction
	case c.kind == kindTimestamp || c.kind == kindZoned:
		if fraction > 0 && whole > 0 {
			return false
		}
		through = column{kind: kindZoned}.typeAt(fraction) // a plain timestamp would drop an offset unapplied
	}
	if c.kind == kindDecimal && whole+c.scale <= 18 {
		through = fmt.Sprintf("DECIMAL(18,%d)", c.scale) // many times faster to parse than a wider one
	}
	c.sql = fmt.Sprintf("TRY_CAST(%s AS %s)", c.fits[0].text, through)
	return true
}

// misfit is the cause for a column with a value that its type does not hold.
func (c *cell) misfit() string {
	want := types[c.kind].want
	switch {
	case c.hinted == hintCurrencies:
		return "it mixes currencies: move the currency to a column of its own"
	case c.precision > 0:
		want = fmt.Sprintf("a number with at most %d digits before the point and %d after it", c.precision-c.scale, c.scale)
	}
	if c.kind.numeric() || c.kind.dated() {
		want += ", or is not written in the same way as the others"
	}
	return "a value is not " + want + ": correct it, or change the column's type in the contract"
}
