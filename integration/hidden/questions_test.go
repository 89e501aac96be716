package hidden

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

var (
	metricNames    = strings.Fields("all_rows total mean numbers middle p90 closing emails distinct_emails cards top_zip payroll large rate net")
	concealedNames = strings.Fields("email domain smuggled ssn undeclared first_email ssns")
	// fieldValues are what each dimension is filtered by, as JSON. Some only hidden rows have, and some fit no row's type.
	fieldValues = map[string]string{
		"id": "2|4|13|101|0.5", "i": "1|7|0|2147483647|99999999999999999999", "s": "2|-32768|40000", "org": "1|2", "n": `2.5|7|0|"1e30"|0.001`,
		"f": `2.5|0|"NaN"`, "ok": `true|false|"perhaps"`, "x": `"abc"|"abc\\"|"Hello, HIDDEN"`, "tenant": `"north"|"south"`, "mood": `"ok"|"odd"|"glad"`,
		"d": `"2024-02-29"|"2021-01-03"|"infinity"|"2024-02-31"`, "ts": `"2021-01-03"|"2024-01-01 10:00"|"2024-01-01 25:61"`, "tm": `"13:45:00"|"24:00:00"|"25:00"`,
		"uid": `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"|"ffffffff-ffff-ffff-ffff-ffffffffffff"|"0f8f"`, "raw": `"ab"|"HIDDEN"`,
		"card": `"4001"|"HIDDEN14001"`, "zip": `"1000"|"1000HIDDEN1"`, "salary": "0|1", "account": `"a"`,
		"number": "1|42|0", "share": "4|28", "either": "true|false", "tail": "4001|4002",
		"month": `"2024-02-01"|"2021-01-01"`, "metric_time__year": `"2024-01-01"`, "parsed__week": `"2024-02-26"`, "tz__day": `"2021-01-03"`,
	}
)

// question is a call of the query tool, or now and then of another that reads the same relation.
func (g *generator) question() call {
	place := g.IntN(len(exposeNames))
	args := map[string]any{"expose": exposeNames[place]}
	if g.IntN(30) == 0 {
		args["limit"] = 100 // all the rows, so that the engine has no choice
		return call{"sample", encode(args)}
	}
	var metrics, dimensions []string
	for range 1 + g.IntN(3) {
		metrics = append(metrics, g.orConcealed(pick(g.Rand, metricNames)))
	}
	for range g.IntN(3) {
		name, _ := g.field(place)
		dimensions = append(dimensions, name)
	}
	filters := map[string]json.RawMessage{}
	for range g.IntN(3) {
		name, values := g.field(place)
		form := pick(g.Rand, []string{"@", "[@,@]", "[@,null]", "null", `{"gte":@}`, `{"lte":@}`, `{"gt":@,"lt":@}`, `{"not":@}`, `{"not":[@,null]}`})
		for strings.Contains(form, "@") {
			form = strings.Replace(form, "@", pick(g.Rand, values), 1)
		}
		filters[name] = json.RawMessage(form)
	}
	args["metrics"], args["dimensions"], args["filters"], args["limit"] = metrics, dimensions, filters, 1+g.IntN(20)
	if g.IntN(3) == 0 {
		args["order_by"] = pick(g.Rand, slices.Concat(metrics, dimensions)) + pick(g.Rand, []string{"", " desc"})
	}
	args["dry_run"] = g.IntN(20) == 0
	return call{"query", encode(args)}
}

// field is a dimension of an expose, or of one that is a join or two away.
func (g *generator) field(place int) (name string, values []string) {
	name = pick(g.Rand, fieldNames)
	path := ""
	for hop := 1; g.IntN(5) == 0 && hop < 3 && !strings.HasPrefix(name, "metric_time"); hop++ {
		path += fmt.Sprintf("of_%s__", exposeNames[(place+hop)%len(exposeNames)])
	}
	return path + g.orConcealed(name), strings.Split(fieldValues[name], "|")
}

var fieldNames = slices.Sorted(maps.Keys(fieldValues))

func (g *generator) orConcealed(name string) string {
	if g.IntN(40) == 0 {
		return pick(g.Rand, concealedNames)
	}
	return name
}

func encode(args map[string]any) string {
	text, err := json.Marshal(args)
	if err != nil {
		panic(err)
	}
	return string(text)
}
