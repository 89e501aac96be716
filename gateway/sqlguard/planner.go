package sqlguard

import (
	"slices"

	"github.com/sluice/sluice/gateway/compile"
)

// A wrong estimate costs PostgreSQL little while it has indexes to fall back on,
// and minutes between fences. What is here changes plans, never answers.

// joinHint is a condition that follows from an equality, and steers the planner
// away from a nested loop. Between two fences a loop can use no index, and reads
// a whole table again for each row that the planner did not expect.
func (c *compiler) joinHint(a, b *column) []expr {
	if _, ok := c.Spellings["join hint"]; !ok || a.source == b.source || !a.source.fenced || !b.source.fenced {
		return nil
	}
	// A subquery that does not become a join is hashed only if equalities are all that tie it to the outer query.
	if a.source.scope != b.source.scope && !c.scope.joined {
		return nil
	}
	return []expr{c.spell("join hint", booleanType, expr{sql: a.sql}, expr{sql: b.sql})}
}

// becomesJoin reports whether a subquery is a whole condition of a clause, alone or under NOT.
func becomesJoin(link *subLink, condition *node) bool {
	switch {
	case condition == nil:
		return false
	case condition.Bool == nil:
		return condition.SubLink == link
	case condition.Bool.Op == "NOT_EXPR":
		return condition.Bool.Args[0].SubLink == link
	}
	return condition.Bool.Op == "AND_EXPR" && slices.ContainsFunc(condition.Bool.Args, func(n *node) bool { return becomesJoin(link, n) })
}

func unfiltered(r compile.Relation) bool { return !r.Filtered() }

// alternatives compiles an OR over fenced tables. PostgreSQL would derive from it
// a condition for each table, estimate those before it has the statistics behind
// the fences, and expect next to no rows. IS TRUE hides the OR from it, so the
// joins that all the alternatives share are taken out here.
func (c *compiler) alternatives(or *boolExpr) []expr {
	c.moveTo(or.located)
	arms := make([][]expr, len(or.Args))
	for i, n := range or.Args {
		arms[i] = c.conjuncts(n)
	}
	same := func(e expr) func(expr) bool { return func(other expr) bool { return other.sql == e.sql } }
	var shared []expr
	for _, e := range slices.Clone(arms[0]) {
		if e.facts == nil || e.facts.other == nil || slices.ContainsFunc(arms, func(arm []expr) bool { return !slices.ContainsFunc(arm, same(e)) }) {
			continue
		}
		shared = append(shared, e)
		for i := range arms {
			arms[i] = slices.DeleteFunc(arms[i], same(e))
		}
	}
	rest := make([]expr, len(arms))
	for i, arm := range arms {
		if len(arm) == 0 {
			return shared
		}
		rest[i] = c.connect("AND", arm)
	}
	e := c.connect("OR", rest)
	if e.facts == nil {
		e.sql = "(" + e.sql + " IS TRUE)"
	}
	return append(shared, e)
}
