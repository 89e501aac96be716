package sqlguard

import (
	"slices"
	"strings"
)

func (c *compiler) expr(n *node) expr {
	at, mentioned, volatiles := c.at, len(c.scope.ungrouped), c.volatiles
	cl := c.scope.clause
	// DuckDB gives up on typing a statement's parameters at some functions that are given one.
	cl.binds = cl.binds && (c.Native || n.onlyCompares())
	var e expr
	c.within(cl, func() { e = c.dispatch(n) })
	c.spend(len(e.sql))
	e.volatile = c.volatiles > volatiles
	if at != nowhere {
		c.at = at
	}
	return c.matchKey(e, mentioned)
}

// onlyCompares is true for a literal, and for the nodes that stand between one and its comparison.
func (n *node) onlyCompares() bool {
	if o := n.Operator; o != nil && o.Kind == "AEXPR_OP" {
		name := names(o.Name)[len(o.Name)-1]
		return slices.Contains(comparisons, name)
	}
	return n.Const != nil || n.Cast != nil || n.Bool != nil || n.Operator != nil
}

func (c *compiler) exprs(nodes []*node) []expr {
	exprs := make([]expr, len(nodes))
	for i, n := range nodes {
		exprs[i] = c.expr(n)
	}
	return exprs
}

func (c *compiler) dispatch(n *node) expr {
	switch {
	case n.Column != nil:
		return c.columnRef(n.Column)
	case n.Const != nil:
		return c.constant(n.Const)
	case n.Operator != nil:
		return c.operatorExpr(n.Operator)
	case n.Bool != nil:
		return c.boolExpr(n.Bool)
	case n.Call != nil:
		return c.call(n.Call)
	case n.Cast != nil:
		return c.typeCast(n.Cast)
	case n.Case != nil:
		return c.caseExpr(n.Case)
	case n.Coalesce != nil:
		return c.choice("COALESCE", *n.Coalesce)
	case n.MinMax != nil:
		return c.choice(strings.TrimPrefix(n.MinMax.Op, "IS_"), n.MinMax.listExpr)
	case n.NullTest != nil:
		return c.nullTest(n.NullTest)
	case n.BooleanTest != nil:
		return expr{sql: "(" + c.condition(n.BooleanTest.Value).sql + " " + strings.ReplaceAll(n.BooleanTest.Test, "_", " ") + ")", typ: booleanType}
	case n.SubLink != nil:
		return c.subLink(n.SubLink)
	case n.Array != nil:
		c.moveTo(n.Array.located)
		return c.array(c.exprs(n.Array.Elements), typ{kind: kindUnknown})
	case n.Indirection != nil:
		return c.subscript(n.Indirection)
	case n.Clock != nil:
		return c.clock(n.Clock)
	case n.Grouping != nil:
		return c.groupingFunc(n.Grouping)
	case n.Row != nil:
		c.moveTo(n.Row.located)
		panic(c.refuse("Select its values one by one, or use json_build_object.", "A row can only be compared with another, or counted with DISTINCT."))
	case n.Named != nil:
		c.moveTo(n.Named.located)
		panic(c.refuse("Give the arguments in order.", "Only make_interval takes named arguments."))
	}
	panic(c.refuse("Write an expression.", "This cannot be used as a value."))
}

func (c *compiler) condition(n *node) expr {
	e := c.expr(n)
	if !e.is(kindBoolean) && e.kind != kindUnknown && e.kind != kindOther {
		panic(c.refuse("Compare it with something, such as x <> 0.", "A condition must be boolean, and this one is %s.", e.typ))
	}
	if e.column.clear() && e.kind == kindBoolean {
		e.facts = &facts{source: e.column.source, inside: e.column.stored().Quoted}
	}
	return c.as(e, booleanType)
}

func (c *compiler) boolExpr(b *boolExpr) expr {
	c.moveTo(b.located)
	conditions := make([]expr, len(b.Args))
	for i, n := range b.Args {
		conditions[i] = c.condition(n)
	}
	if b.Op == "NOT_EXPR" {
		return not(conditions[0])
	}
	return c.connect(strings.TrimSuffix(b.Op, "_EXPR"), conditions)
}

func not(e expr) expr { return derived("(NOT "+e.sql+")", booleanType, e) }

func (c *compiler) caseExpr(k *caseExpr) expr {
	c.moveTo(k.located)
	var subject expr
	if k.Subject != nil {
		subject = c.expr(k.Subject)
	}
	var tests, results []expr
	for _, n := range k.Args {
		if k.Subject != nil {
			tests = append(tests, c.expr(n.When.Test))
		} else {
			tests = append(tests, c.condition(n.When.Test))
		}
		results = append(results, c.expr(n.When.Result))
	}
	if k.Else != nil {
		results = append(results, c.expr(k.Else))
	}
	t := c.unify(results)
	var sql strings.Builder
	sql.WriteString("CASE")
	if k.Subject != nil {
		all := c.comparable("=", append([]expr{subject}, tests...))
		sql.WriteString(" " + all[0].sql)
		tests = all[1:]
	}
	for i, test := range tests {
		sql.WriteString(" WHEN " + test.sql + " THEN " + results[i].sql)
	}
	if k.Else != nil {
		sql.WriteString(" ELSE " + results[len(tests)].sql)
	}
	return expr{sql: sql.String() + " END", typ: t}
}

// choice is COALESCE, GREATEST or LEAST, which all pass over nulls.
func (c *compiler) choice(word string, list listExpr) expr {
	c.moveTo(list.located)
	args := c.exprs(list.Args)
	t := c.unify(args)
	if word != "COALESCE" {
		c.needOrder(args[0])
	}
	if template, ok := c.spelling(word + "(" + t.String() + ")"); ok {
		return expr{sql: c.print(template, clauses{}, args...), typ: t}
	}
	return expr{sql: word + "(" + joinSQL(args, ", ") + ")", typ: t}
}

func (c *compiler) nullTest(test *nullTest) expr {
	c.moveTo(test.located)
	words := " " + strings.ReplaceAll(test.Test, "_", " ")
	var conditions []expr
	for _, e := range c.exprs(c.row(test.Value)) {
		condition := expr{sql: "(" + e.sql + words + ")", typ: booleanType}
		if e.column.clear() && test.Test == "IS_NOT_NULL" {
			condition.facts = &facts{source: e.column.source, inside: e.column.stored().Quoted + words}
		}
		conditions = append(conditions, condition)
	}
	return c.connect("AND", conditions)
}

// row is the members of a row, or else the node alone.
func (c *compiler) row(n *node) []*node {
	if n.Row != nil && n.Row.Args == nil {
		panic(c.refuse("Put values in it.", "A row is empty."))
	}
	return n.items()
}

// array takes the type that an empty array has.
func (c *compiler) array(elements []expr, t typ) expr {
	if len(elements) == 0 && t.kind == kindUnknown {
		panic(c.refuse("Write ARRAY[]::integer[], with the type that you need.", "An empty array has no type."))
	} else if len(elements) == 0 {
		return expr{sql: "CAST(ARRAY[] AS " + c.typeName(t) + ")", typ: t}
	}
	t = c.arrayType(c.unify(elements))
	return derived("(ARRAY["+joinSQL(elements, ", ")+"])", t, elements...)
}

func (c *compiler) arrayType(element typ) typ {
	switch {
	case element.array && !c.Native:
		panic(c.unavailable("An array of arrays", "Use json_agg or json_build_array."))
	case element.kind == kindOther:
		return typ{}
	}
	return element.arrayOf()
}

func (c *compiler) subscript(in *indirection) expr {
	if slices.ContainsFunc(in.Steps, func(n *node) bool { return n.Indices == nil }) {
		panic(c.refuse("Name a table's column as t.x, and read a field with to_json(x) ->> 'field'.", "Fields of a row cannot be selected."))
	}
	e := c.expr(in.Value)
	if e.kind.json() && !e.array {
		panic(c.refuse("Write doc -> 'key', or doc -> 0.", "JSON cannot be subscripted."))
	} else if !e.array && (!c.Native || e.kind != kindOther) || len(in.Steps) > 1 && !c.Native {
		panic(c.refuse("Use substring for a text, and to_json(x) -> 0 for a list of lists.", "Only an array of one dimension can be subscripted."))
	}
	bound := func(n *node) expr {
		if n == nil {
			return expr{}
		}
		return c.as(c.expr(n), bigintType)
	}
	sql, t := "("+e.sql+")", e.element()
	for _, step := range in.Steps {
		lower, upper := bound(step.Indices.Lower), bound(step.Indices.Upper)
		switch {
		case c.Native && step.Indices.Slice:
			sql, t = sql+"["+lower.sql+":"+upper.sql+"]", e.typ
		case c.Native:
			sql += "[" + upper.sql + "]"
		case step.Indices.Slice:
			return c.spell("slice", e.typ, e, lower.or("1"), upper.or("2147483647"))
		default:
			return c.spell("subscript", t, e, upper)
		}
	}
	return expr{sql: sql, typ: t}
}

func (e expr) or(sql string) expr {
	if e.sql == "" {
		e.sql = sql
	}
	return e
}

var clocks = map[string]kind{"current_date": kindDate, "current_timestamp": kindTimestamptz, "localtimestamp": kindTimestamp, "localtime": kindTime}

func clockName(f *valueFunction) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(f.Op, "SVFOP_"), "_N"))
}

func (c *compiler) clock(f *valueFunction) expr {
	c.moveTo(f.located)
	k, ok := clocks[clockName(f)]
	if !ok || f.Modifier >= 0 {
		panic(c.refuse("Write current_date, current_timestamp, localtimestamp or localtime, with no precision.", "%s is not allowed in this form.", clockName(f)))
	}
	return expr{sql: strings.ToUpper(clockName(f)), typ: typ{kind: k}, steadiness: computed}
}

func (c *compiler) groupingFunc(f *listExpr) expr {
	c.moveTo(f.located)
	c.needAggregates("grouping")
	args := c.exprs(f.Args)
	for i, e := range args {
		if !c.scope.keys[e.sql] {
			panic(c.refuse("Give it expressions from GROUP BY.", "An argument of grouping is not grouped by."))
		}
		args[i].sql = c.keySQL(e)
	}
	return expr{sql: "GROUPING(" + joinSQL(args, ", ") + ")", typ: integerType}
}

func (c *compiler) subLink(link *subLink) expr {
	c.moveTo(link.located)
	at := c.at
	var tested []expr
	if link.Test != nil {
		tested = c.exprs(c.row(link.Test))
	}
	u := use{exists: link.Type == "EXISTS_SUBLINK", perRow: link.Type == "EXPR_SUBLINK" || link.Type == "ARRAY_SUBLINK"}
	u.joined = u.exists && becomesJoin(link, c.scope.where)
	q := c.query(link.Query.Select, u)
	if c.at = at; u.exists {
		return expr{sql: "(EXISTS (" + q.sql() + "))", typ: booleanType}
	}
	if want := max(len(tested), 1); len(q.outputs) != want {
		panic(c.refuse("Select as many as are needed.", "The subquery has %d columns where %d are needed.", len(q.outputs), want))
	}
	for _, o := range q.outputs {
		if o.redacted {
			panic(c.redacted(o.name))
		}
	}
	switch t := c.common([]expr{q.outputs[0].expr}); link.Type {
	case "EXPR_SUBLINK":
		return expr{sql: "(" + q.sql() + ")", typ: t}
	case "ARRAY_SUBLINK":
		return expr{sql: "(ARRAY(" + q.sql() + "))", typ: c.arrayType(t)}
	}
	return c.quantified(link, tested, q)
}

// quantified is a comparison with ANY or ALL rows of a subquery. IN is = ANY.
func (c *compiler) quantified(link *subLink, tested []expr, q query) expr {
	operator, quantifier := "=", strings.TrimSuffix(link.Type, "_SUBLINK")
	if link.Operator != nil {
		operator = c.builtIn(link.Operator)
	}
	if !slices.Contains(comparisons, operator) || len(tested) > 1 && operator+quantifier != "=ANY" {
		panic(c.refuse("Write it with EXISTS.", "This operator cannot be applied to the rows of a subquery."))
	}
	types := make([]typ, len(tested))
	for i, e := range tested {
		inner := q.outputs[i].expr
		if inner.kind == kindUnknown {
			inner = c.as(inner, textType)
		}
		pair := c.comparable(operator, []expr{e, inner})
		if tested[i], types[i] = pair[0], pair[1].typ; pair[1].sql != inner.sql && inner.kind == kindOther {
			panic(c.mismatch(e.typ, inner.typ))
		}
	}
	if operator += " " + quantifier; operator == "= ANY" {
		operator = "IN"
	}
	return expr{sql: "((" + joinSQL(tested, ", ") + ") " + operator + " (" + c.retype(q, types).sql() + "))", typ: booleanType}
}
