package sqlguard

import (
	"maps"
	"slices"
	"strings"
)

type class uint8

const (
	scalar class = iota
	operator
	aggregate
	// ordered is an aggregate whose last argument is written in WITHIN GROUP.
	ordered
	window
	// set returns rows of one column, and pairs rows of a key and a value.
	set
	pairs
)

// role is how a parameter or a result gets its type.
type role uint8

const (
	fixed role = iota
	// generic is T: one type, wherever it stands in the signature.
	generic
	anything
	// The rest are numeric results. A scaled one has its arguments' scale, an
	// approximated one has no end of digits, and a fixed one is whole.
	scaled
	approximated
)

type formal struct {
	typ
	role role
}

// signature is one overload of a function or an operator.
type signature struct {
	// call is the name with its parameters: left(text,integer).
	name, call string
	class      class
	parameters []formal
	// variadic repeats the last parameter any number of times.
	variadic bool
	result   formal
}

// parseSignatures reads lines of the form "name other(text,T...) result", in
// which a type may be a choice, "integer|bigint", that $ repeats.
func parseSignatures(k class, text string) (all []*signature) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		head, rest, _ := strings.Cut(strings.TrimSpace(line), "(")
		list, result, _ := strings.Cut(rest, ") ")
		parameters := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
		choice, choices := slices.IndexFunc(parameters, func(p string) bool { return strings.Contains(p, "|") }), []string{""}
		if choice >= 0 {
			choices, parameters[choice] = strings.Split(parameters[choice], "|"), "$"
		}
		for name := range strings.FieldsSeq(head) {
			for _, chosen := range choices {
				all = append(all, newSignature(k, name, strings.ReplaceAll(strings.Join(parameters, ","), "$", chosen), strings.ReplaceAll(result, "$", chosen)))
			}
		}
	}
	return all
}

func newSignature(k class, name, list, result string) *signature {
	s := &signature{name: name, call: name + "(" + list + ")", class: k}
	list, s.variadic = strings.CutSuffix(list, "...")
	for p := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		s.parameters = append(s.parameters, parseFormal(p))
	}
	if s.result = parseFormal(result); result == "numeric" {
		s.result.role = scaled
	}
	return s
}

func parseFormal(name string) formal {
	switch name {
	case "T", "T[]":
		return formal{typ{array: name != "T"}, generic}
	case "any":
		return formal{role: anything}
	case "whole":
		return formal{typ: typ{kind: kindNumeric}}
	case "approximate":
		return formal{looseType, approximated}
	}
	t, ok := namedType(name)
	if !ok {
		panic("a signature names the unknown type " + name)
	}
	return formal{typ: t}
}

func (s *signature) parameter(i int) formal { return s.parameters[min(i, len(s.parameters)-1)] }

func (s *signature) feature() string {
	if s.class == operator {
		return "operator " + s.call
	}
	return "function " + s.call
}

const impossible = 1 << 20

// cost orders overloads as PostgreSQL does, and puts those last that it would not consider.
func (s *signature) cost(args []expr, native bool) (total int) {
	if len(args) != len(s.parameters) && (!s.variadic || len(args) < len(s.parameters)-1) {
		return impossible
	}
	for i, e := range args {
		switch p := s.parameter(i); {
		case p.role == generic && p.array && !e.array && e.kind != kindUnknown && (e.kind != kindOther || !native):
			return impossible
		case p.role != fixed && e.kind == kindUnknown:
			total += 2
		case p.role != fixed && e.array && !p.array:
			total += 5
		case p.role != fixed:
			total++
		case e.kind == kindOther && native:
			total += 10
		case e.kind == kindUnknown && s.class == operator && len(args) == 2 && args[1-i].is(p.kind):
		default:
			total += conversionCost(e.typ, p.typ)
		}
	}
	return total
}

func conversionCost(from, to typ) int {
	const lenient = 30
	switch a, b := from.kind, to.kind; {
	case a == kindUnknown && to.is(kindText):
		return 1
	case a == kindUnknown && (b == kindFloat || b == kindTimestamptz || b == kindJSONB):
		return 2
	case a == kindUnknown:
		return 3
	case from.array != to.array || !a.related(b):
		return impossible
	case a == b:
		return 0
	case a == kindBigint && b == kindInteger, a.inexact() && b == kindNumeric, a.json():
		return lenient
	case a > b:
		return impossible
	case b.whole():
		return int(b - a)
	case a == kindReal:
		return 1
	}
	// Where there is a choice, PostgreSQL prefers float8 and timestamptz.
	return map[kind]int{kindTimestamptz: 2, kindTimestamp: 3, kindFloat: 4, kindNumeric: 5, kindReal: 7}[to.kind]
}

func byName(groups []group) map[string][]*signature {
	index := map[string][]*signature{}
	for _, g := range groups {
		for _, s := range g.signatures {
			index[s.name] = append(index[s.name], s)
		}
	}
	return index
}

func functionNames() []string { return slices.Sorted(maps.Keys(functions)) }
func typeNames() []string     { return slices.Sorted(maps.Keys(catalogKinds)) }
