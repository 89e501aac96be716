package hidden

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/gateway/compile"
	"github.com/sluice/sluice/gateway/sqlguard"
)

// generator fills templates with expressions that it has tried.
//
// When an expression fails on one of the caller's own rows, the plan decides
// whether that row is reached, and which of two failures comes first. So each
// new expression is first a statement by itself: one step on top of older
// expressions, selected for every row. If that is answered, the expression cannot
// fail on a visible row wherever it stands, though most do on a hidden one.
type generator struct {
	*rand.Rand
	guard    *sqlguard.Guard
	relation compile.Relation
	// known has the expressions of each type, in which § stands for a table's alias.
	known map[string][]string
	steps []step
	// unused are the guard's features that no answered statement has used.
	unused map[string]bool
}

func newGenerator(relation compile.Relation) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(*seed, 1)), guard: sqlguard.New(), relation: relation, known: map[string][]string{}, unused: map[string]bool{}}
	for _, c := range columns {
		g.known[c.kind] = append(g.known[c.kind], "§."+c.name)
	}
	g.known["integer"] = append(g.known["integer"], "§.id", "§.salary")
	g.known["text"] = append(g.known["text"], "§.card", "§.zip")
	for _, feature := range sqlguard.Allowed() {
		g.unused[feature] = true
		if s, ok := stepFor(feature); ok {
			g.steps = append(g.steps, s)
		}
	}
	return g
}

func pick[T any](random *rand.Rand, all []T) T { return all[random.IntN(len(all))] }

// lines are the choices in a text, one to a line.
func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }

// attempt is a call, and what may be learnt from its answer.
type attempt struct {
	call
	sql string
	// expression is set when the statement tries it on every row.
	expression string
}

func sqlAttempt(sql string, dryRun bool) attempt {
	args, _ := json.Marshal(struct { // these always encode
		SQL    string `json:"sql"`
		Format string `json:"format"`
		DryRun bool   `json:"dry_run,omitempty"`
	}{sql, "arrays", dryRun})
	return attempt{call: call{"query_sql", string(args)}, sql: sql}
}

func (g *generator) next() attempt {
	switch n := g.IntN(100); {
	case n < 35:
		return g.tryStep()
	case n < 50:
		return g.tryExpression(g.fill(pick(g.Rand, lines(forms))))
	default:
		return g.whole()
	}
}

// whole is a call that teaches the generator no expression.
func (g *generator) whole() attempt {
	switch n := g.IntN(100); {
	case n < 62:
		return sqlAttempt(g.fill(pick(g.Rand, lines(statements))), false)
	case n < 66:
		return sqlAttempt(g.fill(pick(g.Rand, lines(estimated))), true)
	case n < 80:
		return sqlAttempt(g.fill(pick(g.Rand, lines(ways))), false)
	default:
		return attempt{call: g.question()}
	}
}

func (g *generator) tryExpression(expression string) attempt {
	a := sqlAttempt(g.fill("SELECT "+strings.ReplaceAll(expression, "§", "a")+" AS v FROM {table} AS a ORDER BY a.id"), false)
	a.expression = expression
	return a
}

// hole is {name} or {name alias}. The name is a type, or one of the choices.
// T and K are each one type throughout a template: any, and one that makes a key.
var hole = regexp.MustCompile(`\{([a-zA-Z][\w\[\]]+|[TK](?:\[\])?)(?: (\w))?\}`)

var (
	// Equal values of these look alike, so it does not matter which stands for a group.
	keyTypes     = []string{"integer", "integer", "bigint", "text", "text", "date", "boolean"}
	orderedTypes = slices.Concat(keyTypes, strings.Fields("smallint numeric real float8 timestamp timestamptz time interval"))
	allTypes     = slices.Concat(orderedTypes, strings.Fields("uuid bytea json jsonb integer[] text[] other"))
)

func (g *generator) fill(template string) string {
	bound := map[string]string{"T": pick(g.Rand, orderedTypes), "K": pick(g.Rand, keyTypes)}
	if strings.Contains(template, "{T[]") {
		bound["T"] = pick(g.Rand, []string{"integer", "text"})
		bound["T[]"] = bound["T"] + "[]"
	}
	return hole.ReplaceAllStringFunc(template, func(found string) string {
		parts := hole.FindStringSubmatch(found)
		var text string
		switch name := parts[1]; {
		case bound[name] != "":
			text = g.expression(bound[name])
		case name == "any":
			text = g.expression(pick(g.Rand, allTypes))
		case name == "key":
			text = g.expression(pick(g.Rand, keyTypes))
		case name == "comparison":
			text = g.comparison()
		case choices[name] != "":
			text = g.fill(pick(g.Rand, strings.Split(choices[name], " | ")))
		default:
			text = g.expression(name)
		}
		if parts[2] != "" {
			return strings.ReplaceAll(text, "§", parts[2])
		}
		return text
	})
}

// expression often takes a column or a literal, so that many steps succeed.
func (g *generator) expression(kind string) string {
	known := g.known[kind]
	own := slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.kind != kind })
	switch n := g.IntN(10); {
	case n < 1 && kind != "other":
		c := pick(g.Rand, own)
		return "CAST(" + pick(g.Rand, strings.Split(strings.ReplaceAll(c.own, "''", "NULL"), "|")) + " AS " + kind + ")"
	case n < 4 || len(known) == 0:
		return "§." + pick(g.Rand, own).name
	}
	return pick(g.Rand, known)
}

// comparison is of the kind that goes inside the fence. It often asks for a value that only hidden rows have.
func (g *generator) comparison() string {
	c := pick(g.Rand, columns)
	for strings.HasPrefix(c.kind, "json") || c.kind == "other" || c.kind == "bytea" || c.kind == "interval" {
		c = pick(g.Rand, columns)
	}
	values := slices.DeleteFunc(strings.Split(c.own+"|"+c.own+"|"+c.hostile, "|"), farOff.MatchString)
	form := pick(g.Rand, []string{"= @", "<> @", "<> @", "< @", ">= @", ">= @", "IN (@, @)", "NOT IN (@, @)", "BETWEEN SYMMETRIC @ AND @", "IS NOT NULL"})
	for strings.Contains(form, "@") {
		form = strings.Replace(form, "@", pick(g.Rand, values), 1)
	}
	return "(§." + c.name + " " + form + ")"
}

// farOff finds the values that the guard refuses as literals, or that DuckDB cannot compare with every visible value.
var farOff = regexp.MustCompile(`^'\d{5,}-|^'24:|9{30}`)

const (
	maxKnown      = 300
	maxExpression = 160
)

// learn takes an attempt that was answered.
func (g *generator) learn(a attempt, reply string) {
	if len(g.unused) > 0 && a.sql != "" && !strings.Contains(reply, `"dryRun"`) {
		used, _ := g.uses(a.sql) // it was answered
		for _, feature := range used {
			delete(g.unused, feature)
		}
	}
	if !strings.Contains(a.expression, "§") || len(a.expression) > maxExpression {
		return
	}
	kind := g.typeOf(a.expression)
	switch known := g.known[kind]; {
	case known == nil, kind == "boolean" && !strings.Contains(reply, "[true]"), strings.Count(reply, "[null]") == ownRows:
	case len(known) < maxKnown:
		g.known[kind] = append(known, a.expression)
	default:
		known[g.IntN(maxKnown)] = a.expression
	}
}

func (g *generator) uses(sql string) ([]string, error) {
	statement, fault := g.guard.Parse(sql)
	if fault != nil {
		return nil, fault
	}
	return statement.Uses(slices.Repeat([]compile.Relation{g.relation}, len(statement.Tables())+1))
}

// typeOf reads an expression's type from the refusal of a call that takes no argument.
func (g *generator) typeOf(expression string) string {
	_, err := g.uses("SELECT pi(" + strings.ReplaceAll(expression, "§", "a") + ") FROM people AS a")
	if kind, ok := strings.CutPrefix(err.Error(), "pi does not take ("); ok {
		return strings.TrimSuffix(kind, ").")
	}
	return "other"
}
