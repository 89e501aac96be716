package compile

import "strings"

// filter is one operand of AND.
func (p *printer) filter(f filter) string { return p.conditions(f.field, f.conditions) }

func (p *printer) conditions(f *field, all []Condition) string {
	operand := p.field(f)
	return strings.Join(texts(all, func(c Condition) string { return p.condition(f, operand, c) }), " AND ")
}

func (p *printer) condition(f *field, operand string, c Condition) string {
	switch {
	case c.Operator == Not:
		return "(" + p.conditions(f, c.Negated) + ") IS NOT TRUE"
	case c.Operator != In:
		return operand + " " + string(c.Operator) + " " + p.arguments(f, c)
	case len(c.Values) == 0:
		return operand + " IS NULL"
	}
	sql := operand
	if len(c.Values) == 1 {
		sql += " = " + p.arguments(f, c)
	} else {
		sql += " IN (" + p.arguments(f, c) + ")"
	}
	if c.Null {
		return "(" + sql + " OR " + operand + " IS NULL)"
	}
	return sql
}
