package compile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers/dialect"
)

// counted carries a redacted column to the one aggregate that may count it.
const counted = "__counted"

// builder writes one query over one relation.
type builder struct {
	Relation
	*Binder
}

// Compile writes the query over a caller's relation. The author's expressions
// stand outside the relation, where they see masked values only.
func (q *Query) Compile(r Relation, limit int) (Statement, error) {
	b := builder{r, &Binder{Dialect: r.dialect}}
	selected, err := b.project(q)
	if err != nil {
		return Statement{}, err
	}
	var safe []string
	var outer []filter
	for _, f := range q.filters {
		if f.Grain == "" && f.Expr.Column != "" && r.view.Treatment(f.Expr.Column) == contracts.Clear {
			safe = append(safe, b.spell(f.Expr)+" = "+b.Bind(f.value))
		} else {
			outer = append(outer, f)
		}
	}
	relation, err := r.Subquery(b.Binder, selected, safe)
	if err != nil {
		return Statement{}, err
	}
	run := printer{dialect: r.dialect, from: relation + " AS " + r.alias, expression: b.spell, bind: b.Bind}
	sql := run.print(q, outer, limit+1)
	return Statement{SQL: sql, Args: b.Args, Columns: q.columns(), Shown: q.shown(r, limit)}, nil
}

func (q *Query) columns() []string { return append(namesOf(q.groups, dimensionName), q.alias) }

func (q *Query) shown(r Relation, limit int) string {
	bound := -1
	show := printer{
		dialect: r.dialect,
		from:    shownName(r.expose.ID),
		aliases: q.columns(),
		expression: func(x contracts.Expression) string {
			if x.Column != "" {
				return shownName(x.Column)
			}
			return x.SQL
		},
		bind: func(string) string { bound++; return ":p_" + strconv.Itoa(bound) },
	}
	return show.print(q, q.filters, limit)
}

// project lists the relation's columns that the query names. Leaving out the
// rest spares the engine their masks, which a fence would make it compute.
func (b *builder) project(q *Query) ([]string, error) {
	used := []contracts.Expression{q.measure.Expr}
	if q.metricFilter != nil {
		used = append(used, *q.metricFilter)
	}
	for _, d := range q.groups {
		used = append(used, d.Expr)
	}
	for _, f := range q.filters {
		used = append(used, f.Expr)
	}
	var names []string
	for _, x := range used {
		names = append(append(names, x.Names...), x.Column)
		if x.Column == "" {
			continue
		}
		if _, err := b.source(x.Column); err != nil {
			return nil, err
		}
	}

	var selected []string
	for _, c := range b.visible {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, c.Name) }) {
			continue
		}
		if c.Treatment == contracts.Redacted && strings.EqualFold(c.Name, q.measure.Expr.Column) {
			selected = append(selected, c.Quoted+" AS "+b.dialect.Quote(counted))
		} else {
			selected = append(selected, b.Masked(b.Binder, c)+" AS "+c.Quoted)
		}
	}
	return selected, nil
}

// spell is an expression for the engine. project has checked that its column exists.
func (b *builder) spell(x contracts.Expression) string {
	if x.Column == "" {
		return x.SQL
	}
	if b.view.Treatment(x.Column) == contracts.Redacted {
		return b.dialect.Quote(counted)
	}
	c, _ := b.source(x.Column)
	return c.Quoted
}

// printer writes a query's outer statement, for the engine or for the caller.
type printer struct {
	dialect    *dialect.Dialect
	from       string
	expression func(contracts.Expression) string
	bind       func(value string) string
	// aliases name the result's columns. The engine gets none, so that none
	// can shadow a column.
	aliases []string
}

func (p printer) print(q *Query, filters []filter, limit int) string {
	var selected, groups, order, conditions []string
	for i, d := range q.groups {
		selected = append(selected, p.dimension(d))
		groups = append(groups, strconv.Itoa(i+1))
		order = append(order, strconv.Itoa(i+1)+" ASC NULLS LAST")
	}
	selected = append(selected, aggregate(q.measure, p.expression(q.measure.Expr)))
	for i, alias := range p.aliases {
		selected[i] += " AS " + shownName(alias)
	}
	if q.metricFilter != nil {
		conditions = append(conditions, "("+p.expression(*q.metricFilter)+")")
	}
	for _, f := range filters {
		conditions = append(conditions, p.dimension(f.Dimension)+" = "+p.bind(f.value))
	}

	sql := "SELECT " + strings.Join(selected, ", ") + "\nFROM " + p.from
	if len(conditions) > 0 {
		sql += "\nWHERE " + strings.Join(conditions, " AND ")
	}
	if len(groups) > 0 {
		sql += "\nGROUP BY " + strings.Join(groups, ", ") +
			"\nORDER BY " + strconv.Itoa(len(selected)) + " DESC NULLS LAST, " + strings.Join(order, ", ")
	}
	return sql + "\nLIMIT " + strconv.Itoa(limit)
}

// dimension is one operand, so that an OR in it cannot reach past its comparison.
func (p printer) dimension(d contracts.Dimension) string {
	sql := p.expression(d.Expr)
	if d.Expr.Column == "" {
		sql = "(" + sql + ")"
	}
	if d.Grain != "" {
		return fmt.Sprintf(p.dialect.Truncate, d.Grain, sql)
	}
	return sql
}

// aggregate is empty for an agg that the format does not have.
func aggregate(m contracts.Measure, operand string) string {
	switch m.Agg {
	case "sum", "avg", "count", "min", "max":
		return strings.ToUpper(m.Agg) + "(" + operand + ")"
	case "count_distinct":
		return "COUNT(DISTINCT " + operand + ")"
	case "median":
		return percentile(0.5, false, operand)
	case "percentile":
		return percentile(m.Percentile, m.Discrete, operand)
	default:
		return ""
	}
}

func percentile(fraction float64, discrete bool, operand string) string {
	function := "PERCENTILE_DISC"
	if !discrete {
		// DuckDB would round a value between two decimals to their scale.
		function, operand = "PERCENTILE_CONT", "CAST("+operand+" AS DOUBLE PRECISION)"
	}
	return function + "(" + strconv.FormatFloat(fraction, 'f', -1, 64) + ") WITHIN GROUP (ORDER BY " + operand + ")"
}
