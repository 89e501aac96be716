package datafile

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/drivers/duckdb/internal/duck"
)

// absent are the ways in which exports write that a typed value is missing.
var absent = duck.List([]string{"", "null", "none", `\n`, "na", "n/a", "#n/a"})

// readings are the one or two ways to read a column that is not written plainly.
// Each tries the commonest spellings first, at a fraction of the cost of the rest.
func (c *cell) readings() []reading {
	text := c.field.text
	if c.kind == kindDocument {
		text = c.field.document
	}
	source := let(fmt.Sprintf("trim(%s, ' ' || chr(9) || chr(160))", text), "CASE WHEN NOT list_contains("+absent+", lower(v)) THEN v END")
	source = fmt.Sprintf("(CASE WHEN %[1]s BETWEEN '0' AND ':' AND ascii(%[1]s[-1]) BETWEEN 48 AND 57 THEN %[1]s ELSE %s END)", text, source)
	switch {
	case c.kind.numeric():
		return []reading{{decimalPoint, source, figure(source, ".", ",")}, {decimalComma, source, figure(source, ",", ".")}}
	case c.kind.dated():
		return []reading{{dayFirst, source, moment(source, "%d %m %Y")}, {monthFirst, source, moment(source, "%m %d %Y")}}
	case c.kind == kindBoolean:
		return []reading{{plain, source, let("lower("+source+")", "CASE WHEN list_contains("+truths+", v) THEN 'true' WHEN list_contains("+untruths+", v) THEN 'false' END")}}
	case c.kind == kindTime:
		return []reading{{plain, source, clock(source)}}
	case c.kind == kindInterval:
		return []reading{{plain, source, duration(source)}}
	}
	return []reading{{plain, source, source}}
}

var (
	truths   = duck.List(strings.Fields("true t yes y on 1 1.0 wahr ja vrai oui verdadero verdadeiro sí si sim vero waar"))
	untruths = duck.List(strings.Fields("false f no n off 0 0.0 falsch nein faux non falso não onwaar nee"))
)

// let evaluates body with v standing for a value, which is so computed only once.
func let(value, body string) string {
	return fmt.Sprintf("list_transform([%s], lambda v: %s)[1]", value, body)
}

func replace(text, pattern, with string) string {
	return fmt.Sprintf("regexp_replace(%s, %s, %s, 'g')", text, duck.Literal(pattern), duck.Literal(with))
}

const currency = `[$€£¥₹]`

// figure reads a number with the given decimal mark, whose thousands may be
// grouped by the other mark, spaces or apostrophes.
func figure(source, mark, group string) string {
	text := replace("v", `^([-+−(]?)`+currency+`[\s\pZ]?|[\s\pZ]?`+currency+`(\)?)$`, `\1\2`)
	text = replace(replace(text, `^\((.*)\)$|^−(.*)$|^(.*\d)-$`, `-\1\2\3`), `[\pZ'’]`, " ")
	grouped := func(by string) string {
		return fmt.Sprintf(`[1-9]\d{0,2}([%[1]s]\d{3})+|[1-9]\d?([%[1]s]\d\d)+[%[1]s]\d{3}`, by)
	}
	pattern := fmt.Sprintf(`[+-]?((%s|%s|\d+)([%[3]s]\d*)?|[%[3]s]\d+)([eE][+-]?\d+)?|%s`, grouped(group), grouped(" "), mark, notANumber)
	text = let(text, fmt.Sprintf("CASE WHEN %s THEN replace(replace(replace(v, ' ', ''), '%s', ''), '%s', '.') END", matches("v", pattern), group, mark))
	return let(source, fmt.Sprintf("CASE WHEN %s THEN replace(v, '%s', '.') WHEN %s THEN NULL ELSE %s END",
		matches("v", `-?\d+([`+mark+`]\d+)?`), mark, matches("v", `-?\d+[`+group+`]\d\d?`), text))
}

// What hint can find about the marks in a column of numbers.
const (
	hintCurrencies = "currencies" // more than one currency sign
	hintPoints     = "points"     // points and no commas
	hintCommas     = "commas"     // commas and no points
)

// hint is an aggregate that helps to choose between two readings. It says
// nothing of a local file whose marks are all followed by 000, which may be
// whole numbers shown with three decimals.
func (c *cell) hint(source string) string {
	if !c.kind.numeric() {
		return "''"
	}
	has := func(pattern string) string {
		return fmt.Sprintf("bool_or(regexp_matches(%s, %s))", source, duck.Literal(pattern))
	}
	sign := fmt.Sprintf("nullif(regexp_extract(%s, '%s'), '')", source, currency)
	return fmt.Sprintf(`CASE WHEN min(%s) <> max(%[1]s) THEN '%s'
		WHEN %t AND NOT %s THEN '' WHEN NOT %s THEN '%s' WHEN NOT %s THEN '%s' END`,
		sign, hintCurrencies, c.part.local, has(`[.,]0{0,2}[1-9]`), has(`,`), hintPoints, has(`\.`), hintCommas)
}

const timeOfDay = `(?i)(?:,? +|T)(\d\d?:\d\d.*)$`

// moment reads a date and any time after it. order is for a date of three
// numbers with the year last. With points between them the day is always first.
func moment(source, order string) string {
	day := replace(replace("v", timeOfDay, ""), `(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(\d)(?:st|nd|rd|th)\b|\b(sep)t\b`, `\1\2`)
	words := "trim(" + replace("v", `[-/., ]+`, " ") + ")"
	day = let(day, fmt.Sprintf(`strftime(CASE WHEN %s THEN try_strptime(v, '%%Y%%m%%d')
		WHEN %s THEN try_strptime(%[3]s, '%%d %%m %%Y') WHEN %s THEN try_strptime(%[3]s, '%[5]s')
		WHEN regexp_matches(v, '^\d{4}\D') THEN try_strptime(%[3]s, ['%%Y %%m %%d', '%%Y %%b %%d', '%%Y %%B %%d'])
		WHEN regexp_matches(v, '\D\d{4}$') THEN try_strptime(%[3]s, ['%%d %%b %%Y', '%%d %%B %%Y', '%%b %%d %%Y', '%%B %%d %%Y']) END, '%%Y-%%m-%%d')`,
		matches("v", `(19|20)\d{6}`), matches("v", `\d\d?\. ?\d\d?\. ?\d{4}\.?`), words, matches("v", `\d\d?[-/ ]\d\d?[-/ ]\d{4}`), order))
	time := clock(fmt.Sprintf("regexp_extract(v, %s, 1)", duck.Literal(timeOfDay)))
	return let(source, fmt.Sprintf("CASE WHEN %s THEN v WHEN %s THEN strftime(try_strptime(replace(v, '/', ' '), '%s'), '%%Y-%%m-%%d') ELSE rtrim(%s || ' ' || %s) END",
		matches("v", types[kindTimestamp].pattern), matches("v", `\d\d?/\d\d?/\d{4}`), order, day, time))
}

// clock reads a time of 12 or 24 hours, and any zone after it.
func clock(source string) string {
	text := replace(replace(replace(source, `(?i) ?(UTC|GMT)$`, "Z"), `\pZ([+-]\d)|\pZ((?i:[ap]m))$`, `\1\2`), `^(\d):`, `0\1:`)
	return let(replace(text, `(:\d\d),(\d)`, `\1.\2`),
		`CASE WHEN regexp_matches(v, '(?i)[ap]m$') THEN strftime(try_strptime(v, ['%I:%M%p', '%I:%M:%S%p']), '%H:%M:%S') ELSE v END`)
}

// duration reads ISO 8601, which is how results give one.
func duration(source string) string {
	days := `replace(replace(replace(split_part(v[2:], 'T', 1), 'Y', ' years '), 'M', ' months '), 'D', ' days ')`
	hours := `replace(replace(replace(split_part(v, 'T', 2), 'H', ' hours '), 'M', ' minutes '), 'S', ' seconds')`
	return let(source, fmt.Sprintf("CASE WHEN starts_with(v, 'P') THEN %s || %s ELSE v END", days, hours))
}
