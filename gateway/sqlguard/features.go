package sqlguard

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/gateway/compile"
)

// features is a set of entries of the allow-lists. A nil one records nothing.
type features map[string]bool

func (f features) add(feature string) {
	if f != nil {
		f[feature] = true
	}
}

func nodeFeature(field int) string { return "node " + nodeType.Field(field).Tag.Get("json") }

// Allowed lists all that a statement may use, sorted. Each entry is "node ",
// "type ", "function " or "operator " and a name. Most functions and operators
// have an entry for each overload: "function left(text,integer)".
func Allowed() []string {
	all := features{}
	for i := range nodeType.NumField() {
		all.add(nodeFeature(i))
	}
	for name := range catalogKinds {
		all.add("type " + name)
	}
	for _, name := range slices.AppendSeq(slices.Clone(comparisons), maps.Values(likeWords)) {
		all.add("operator " + name)
	}
	for _, g := range slices.Concat(functionGroups, operatorGroups) {
		for _, s := range g.signatures {
			all.add(s.feature())
		}
	}
	return slices.Sorted(maps.Keys(all))
}

// Uses returns the entries of Allowed that the statement uses, so that a test
// can prove that it leaves none out. It takes what Compile takes.
func (s *Statement) Uses(relations []compile.Relation) ([]string, error) {
	used := features{}
	var fault *Error
	if s.tree, fault = parse(s.sql, used); fault == nil {
		_, fault = s.compile(relations, 1, used)
	}
	if fault != nil {
		return nil, fault
	}
	return slices.Sorted(maps.Keys(used)), nil
}
