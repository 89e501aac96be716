package contracts

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/sluice/sluice/contracts/internal/document"
)

// Description is the part of an expose that describe shows, as compact JSON. Missing blocks are {}.
type Description struct {
	Contract    json.RawMessage   // the contract block without its schema key
	Schema      []json.RawMessage // one per visible column, so that a long list can be paged; nil when none is declared
	Semantics   json.RawMessage
	AgentPolicy json.RawMessage
}

// Description is computed once per View, as are ExposeJSON and ContractYAML. They show no hidden column
// (anywhere: schema, semantics, quality rules, masking), other expose, row filter, authz, accessPolicy or build.
func (v *View) Description() *Description { return v.description() }

// ExposeJSON is the expose as these callers may see it, indented.
func (v *View) ExposeJSON() []byte { return v.exposeJSON() }

// ContractYAML is the contract as these callers may see it, with this expose alone.
func (v *View) ContractYAML() []byte { return v.contractYAML() }

func (v *View) describe() *Description {
	expose := v.shown().expose
	object := func(n *document.Node) json.RawMessage {
		if !n.Is(document.Map) {
			return json.RawMessage("{}")
		}
		return n.JSON()
	}
	d := &Description{
		Contract:    object(keepIf(expose.Get("contract"), func(f *document.Node) bool { return f.Key != "schema" })),
		Semantics:   object(expose.Get("semantics")),
		AgentPolicy: object(expose.Get("policy", "agentPolicy")),
	}
	if len(v.expose.Columns) > 0 {
		d.Schema = []json.RawMessage{}
	}
	for _, col := range expose.Get("contract", "schema").Items() {
		d.Schema = append(d.Schema, col.JSON())
	}
	return d
}

// shown is what is left of the documents for one view.
type shown struct {
	expose, contract *document.Node
}

// show lists the blocks to keep, so that a block added to the format stays private until it is considered.
func (v *View) show() shown {
	c := v.censor()
	expose := v.expose.node.Rewrite(func(n *document.Node) *document.Node {
		switch n.Key {
		case "exposeId", "kind", "version":
			return n
		case "mcp":
			return c.scrubRemarks(n)
		case "title", "description", "tags", "labels", "qos", "lifecycle", "docs":
			return c.scrub(n)
		case "binding":
			return publicBinding(n)
		case "contract":
			return v.showContract(n, c)
		case "semantics":
			return v.showSemantics(n, c)
		case "policy":
			return v.showPolicy(n, c)
		}
		return nil
	})
	contract := v.expose.root.Rewrite(func(n *document.Node) *document.Node {
		switch n.Key {
		case "fluidVersion", "kind", "id":
			return n
		case "sovereignty":
			return c.scrubRemarks(n)
		case "name", "description", "domain", "tags", "labels", "lifecycle", "docs":
			return c.scrub(n)
		case "metadata":
			return c.scrub(pick(n, "owner layer productType classification businessContext tags"))
		case "exposes":
			return document.NewList(expose).Named(n.Key)
		}
		return nil
	})
	return shown{expose, contract}
}

func (v *View) showContract(contract *document.Node, c censor) *document.Node {
	return contract.Rewrite(func(n *document.Node) *document.Node {
		if n.Key != "schema" {
			return c.scrubField(n)
		}
		return n.Rewrite(func(col *document.Node) *document.Node {
			if v.Treatment(nameOf(col)) == Hidden {
				return nil
			}
			return c.scrubExcept(col, "name type sensitivity")
		})
	})
}

func (v *View) showSemantics(semantics *document.Node, c censor) *document.Node {
	if !semantics.Is(document.Map) {
		return nil
	}
	// An entry is here when it may be used, and true when its SQL was understood.
	type entry struct{ list, name string }
	usable := map[entry]bool{}
	for _, e := range v.Semantics().Entities {
		usable[entry{"entities", e.Name}] = e.Expr.Err == nil
	}
	for _, d := range v.Semantics().Dimensions {
		usable[entry{"dimensions", d.Name}] = d.Expr.Err == nil
	}
	for _, m := range v.Semantics().Measures {
		usable[entry{"measures", m.Name}] = m.Expr.Err == nil
	}
	for _, m := range v.Semantics().Metrics {
		usable[entry{"metrics", m.Name}] = (m.Formula == nil || m.Formula.Err == nil) && (m.Filter == nil || m.Filter.Err == nil)
	}
	lostDimensions := map[string]bool{}
	for _, d := range v.expose.Semantics.Dimensions {
		lostDimensions[d.Name] = !v.usable(d.Expr)
	}
	namesNoLostTime := func(n *document.Node) bool {
		return n.Key != "aggTimeDimension" && n.Key != "defaultAggTimeDimension" || !lostDimensions[n.Scalar()]
	}
	return keepIf(semantics, namesNoLostTime).Rewrite(func(n *document.Node) *document.Node {
		if !n.Is(document.List) || !slices.Contains([]string{"entities", "dimensions", "measures", "metrics"}, n.Key) {
			return c.scrubField(n)
		}
		return n.With(lastByName(n.Children)).Rewrite(func(item *document.Node) *document.Node {
			if understood, ok := usable[entry{n.Key, nameOf(item)}]; !ok || !understood && c.mentions(item) {
				return nil
			}
			return c.scrubExcept(keepIf(item, namesNoLostTime), "name type agg measure")
		})
	})
}

func (v *View) showPolicy(policy *document.Node, c censor) *document.Node {
	masking := policy.Get("privacy", "masking").Rewrite(func(rule *document.Node) *document.Node {
		name := rule.Get("column").Scalar()
		if v.Treatment(v.expose.wholeColumn(name)) == Hidden {
			return nil
		}
		return pick(rule, "column strategy") // params may hold a salt
	})
	var privacy *document.Node
	if !isEmpty(masking) {
		privacy = document.NewMap(masking).Named("privacy")
	}
	agent := c.scrubRemarks(policy.Get("agentPolicy"))
	return document.NewMap(policy.Get("classification"), policy.Get("authn"), agent, privacy).Named("policy")
}

func keepIf(n *document.Node, keep func(*document.Node) bool) *document.Node {
	return n.Rewrite(func(child *document.Node) *document.Node {
		if keep(child) {
			return child
		}
		return nil
	})
}

// pick keeps the named keys of a mapping. It is nil for anything else.
func pick(n *document.Node, names string) *document.Node {
	if !n.Is(document.Map) {
		return nil
	}
	wanted := strings.Fields(names)
	return keepIf(n, func(field *document.Node) bool { return slices.Contains(wanted, field.Key) })
}
