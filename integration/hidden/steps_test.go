package hidden

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// step is a template for one entry of the guard's allow-list. Since steps are
// made from that list, a function that is added to it is tried here too.
type step struct{ feature, template string }

var overload = regexp.MustCompile(`^(function|operator) ([^(]+)\((.*)\)$`)

// hints say what a parameter takes where most values of its type are refused, or are too large.
// The key is a name, or a name with its parameters, and _ leaves a parameter as it is.
var hints = byEach(map[string]string{
	"round trunc":                           "_ {scale}",
	"repeat lpad rpad nth_value":            "_ {small}",
	"ntile":                                 "{count}",
	"chr":                                   "{small}",
	"lag lead":                              "_ {count}",
	"asin acos":                             "{fraction}",
	"array_length":                          "_ {count}",
	"string_agg array_to_string":            "_ ','",
	"substring(text,text) ~ ~* !~ !~*":      "_ {regex}",
	"regexp_like regexp_match regexp_count": "_ {regex} 'i'",
	"regexp_split_to_array regexp_split_to_table": "_ {regex}",
	"regexp_replace":                  `_ {regex} '<\1>' 'g'`,
	"extract date_part":               "{field}",
	"date_trunc":                      "{grain} _ {zone}",
	"timezone":                        "{zone}",
	"date(text)":                      "§.day",
	"to_date to_timestamp(text,text)": "§.day 'YYYY-MM-DD'",
	"to_char(numeric,text) to_char(float8,text)": "_ '990.9'",
	"to_char":                                                                   "_ {format}",
	"make_date make_time make_timestamp":                                        "_ {small} {small}",
	"percentile_cont percentile_disc":                                           "0.5",
	"percentile_cont(float8[],float8)":                                          "ARRAY[0.25,0.9]::float8[]",
	"percentile_disc(float8[],T)":                                               "ARRAY[0.25,0.9]::float8[]",
	"json_object_agg jsonb_object_agg":                                          "coalesce(§.id,0)",
	"json_build_object jsonb_build_object":                                      "{member}",
	"json_extract_path jsonb_extract_path":                                      "_ {member} {member}",
	"json_extract_path_text jsonb_extract_path_text":                            "_ {member} {member}",
	"generate_series(integer,integer) generate_series(integer,integer,integer)": "{count} {small} {small}",
	"generate_series(bigint,bigint) generate_series(bigint,bigint,bigint)":      "1::bigint {small} {small}",
	"generate_series(timestamp,timestamp,interval)":                             "§.ts §.ts+'2h'::interval §.iv",
	"generate_series(timestamptz,timestamptz,interval)":                         "§.tz §.tz+'2h'::interval §.iv",
	"json_array_length json_array_elements json_array_elements_text":            "§.jl",
	"jsonb_array_length jsonb_array_elements jsonb_array_elements_text":         "§.jbl::jsonb",
})

func byEach(grouped map[string]string) map[string][]string {
	each := map[string][]string{}
	for names, value := range grouped {
		for name := range strings.FieldsSeq(names) {
			each[name] = strings.Fields(value)
		}
	}
	return each
}

func stepFor(feature string) (s step, ok bool) {
	parts := overload.FindStringSubmatch(feature)
	if parts == nil {
		name, isType := strings.CutPrefix(feature, "type ")
		return step{feature, "CAST({as_" + name + "} AS " + name + ")"}, isType
	}
	name, hint := parts[2], hints[parts[2]+"("+parts[3]+")"]
	if hint == nil {
		hint = hints[name]
	}
	var args []string
	for i, kind := range strings.FieldsFunc(parts[3], func(r rune) bool { return r == ',' }) {
		kind, repeats := strings.CutSuffix(kind, "...")
		arg := "{" + kind + "}"
		if kind == "jsonb" {
			arg += "::jsonb" // DuckDB stores it as json
		}
		if args = append(args, arg); i < len(hint) && hint[i] != "_" {
			args[i] = hint[i]
		}
		if repeats {
			args = append(args, arg)
		}
	}
	switch last := len(args) - 1; {
	case parts[1] == "operator" && last == 0:
		return step{feature, "(" + name + " " + args[0] + ")"}, true
	case parts[1] == "operator":
		return step{feature, "(" + args[0] + " " + name + " " + args[1] + ")"}, true
	case name == "mode" || strings.HasPrefix(name, "percentile"):
		return step{feature, name + "(" + strings.Join(args[:last], ", ") + ") WITHIN GROUP (ORDER BY " + args[last] + ")"}, true
	case name == "count" && last < 0:
		args = []string{"*"}
	case name == "now" || name == "random" || name == "age" && last == 0:
		return step{feature, "(" + name + "(" + strings.Join(args, "") + ") IS NOT NULL)"}, true
	}
	return step{feature, `"` + name + `"(` + strings.Join(args, ", ") + ")"}, true
}

// inOrder gives an aggregate the rows in one order, on which a sum of floats depends.
const inOrder = "(SELECT * FROM {table} AS a WHERE {where a} ORDER BY id LIMIT 99) AS a"

// tryStep takes the features that are still unused more often than the rest.
func (g *generator) tryStep() attempt {
	steps := g.steps
	if unused := slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return !g.unused[s.feature] }); len(unused) > 0 && g.IntN(len(unused)+10) >= 10 {
		steps = unused
	}
	s := pick(g.Rand, steps)
	expression := g.fill(s.template)
	call := strings.ReplaceAll(expression, "§", "a")
	// The guard says what kind of function it is, when it refuses it in the wrong place.
	_, err := g.uses("SELECT 1 FROM people AS a WHERE " + call + " IS NULL")
	var sql string
	switch refusal := fmt.Sprint(err); {
	case strings.Contains(refusal, "returns rows"):
		sql = "SELECT a.id, to_json(v)::text FROM {table} AS a, " + call + " AS e(v) ORDER BY 1, 2"
	case strings.Contains(refusal, "needs a window"):
		sql = "SELECT " + call + " OVER (PARTITION BY {key a} ORDER BY a.id {frame}) FROM {relation} AS a WHERE {where a} ORDER BY a.id"
	case !strings.Contains(refusal, "The aggregate"):
		return g.tryExpression(expression)
	case strings.Contains(call, "WITHIN GROUP") || strings.HasSuffix(call, "(*)"):
		sql = "SELECT " + call + " FROM " + inOrder
	case g.IntN(3) == 0:
		sql = "SELECT " + call + " OVER (ORDER BY a.id {frame}) FROM " + inOrder + " ORDER BY a.id"
	default:
		sql = "SELECT {key a}, " + strings.TrimSuffix(call, ")") + " ORDER BY a.id) FILTER (WHERE {where a}) FROM " + inOrder + " GROUP BY 1 ORDER BY 1"
	}
	return sqlAttempt(g.fill(sql), false)
}
