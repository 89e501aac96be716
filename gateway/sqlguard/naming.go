package sqlguard

import (
	"cmp"
	"strconv"
	"strings"
)

// impliedName is the name that PostgreSQL gives an item with no alias.
func impliedName(n *node) string {
	last := func(parts []*node) string { return names(parts)[len(parts)-1] }
	switch {
	case n.Column != nil:
		return last(n.Column.Fields)
	case n.Call != nil:
		return last(n.Call.Name)
	case n.Indirection != nil:
		return impliedName(n.Indirection.Value)
	case n.Cast != nil:
		return cmp.Or(strongName(n.Cast.Value), last(n.Cast.Type.Names))
	case n.Case != nil:
		return cmp.Or(strongName(n.Case.Else), "case")
	case n.Coalesce != nil:
		return "coalesce"
	case n.MinMax != nil:
		return strings.ToLower(strings.TrimPrefix(n.MinMax.Op, "IS_"))
	case n.Clock != nil:
		return clockName(n.Clock)
	case n.Grouping != nil:
		return "grouping"
	case n.Operator != nil && n.Operator.Kind == "AEXPR_NULLIF":
		return "nullif"
	case n.Array != nil:
		return "array"
	case n.SubLink != nil:
		return subqueryName(n.SubLink)
	}
	return ""
}

// strongName is an implied name that outlasts a cast or a CASE around it.
func strongName(n *node) string {
	switch {
	case n == nil:
		return ""
	case n.Cast != nil:
		return strongName(n.Cast.Value)
	case n.Case != nil:
		return strongName(n.Case.Else)
	}
	return impliedName(n)
}

func subqueryName(link *subLink) string {
	s := link.Query.Select
	for s.Left != nil {
		s = s.Left
	}
	if link.Type == "EXPR_SUBLINK" && s.Targets != nil {
		return cmp.Or(s.Targets[0].Target.Name, impliedName(s.Targets[0].Target.Value))
	}
	return map[string]string{"EXISTS_SUBLINK": "exists", "ARRAY_SUBLINK": "array"}[link.Type]
}

// distinctNames gives a repeated name the first of _2, _3 and so on that is free.
func distinctNames(outputs []output) []string {
	names := make([]string, len(outputs))
	taken, next := map[string]bool{}, map[string]int{}
	for _, o := range outputs {
		taken[o.name] = true
	}
	for i, o := range outputs {
		names[i] = o.name
		for repeated := next[o.name] > 0; repeated; repeated = taken[names[i]] {
			next[o.name]++
			names[i] = o.name + "_" + strconv.Itoa(next[o.name])
		}
		taken[names[i]], next[o.name] = true, max(next[o.name], 1)
	}
	return names
}
