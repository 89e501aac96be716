package sqlguard

import (
	"reflect"
	"slices"
	"strings"
)

// surveyor finds what each table name means, before any column is known. It
// walks by reflection, so that it reaches every place that the tree can have.
type surveyor struct {
	tree
	sql   string
	used  features
	ctes  []*commonTable // those in scope, the innermost last
	depth int
	reads int
}

func survey(sql string, root *node, used features) *tree {
	s := &surveyor{sql: sql, used: used, tree: tree{root: root.Select}}
	s.walk(reflect.ValueOf(root))
	return &s.tree
}

var nodeType = reflect.TypeFor[node]()

func (s *surveyor) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			s.walk(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			s.walk(v.Field(i))
		}
	case reflect.Pointer:
		if !v.IsNil() {
			s.visit(v)
		}
	default:
	}
}

func (s *surveyor) visit(pointer reflect.Value) {
	v := pointer.Elem()
	switch n := pointer.Interface().(type) {
	case *node:
		for i := range v.NumField() {
			if field := v.Field(i); !field.IsNil() {
				if s.used != nil {
					s.used.add(nodeFeature(i))
				}
				s.descend(func() { s.visit(field) })
			}
		}
	case *selectStmt:
		outer := len(s.ctes)
		s.descend(func() { s.walk(v) }) // With is its first field
		s.ctes = s.ctes[:outer]
	case *withClause:
		s.with(n)
	case *rangeVar:
		s.table(n)
	default:
		s.walk(v)
	}
}

func (s *surveyor) descend(walk func()) {
	if s.depth++; s.depth > maxDepth {
		panic(tooDeep(s.sql))
	}
	walk()
	s.depth--
}

func (s *surveyor) with(w *withClause) {
	outer := len(s.ctes)
	for _, n := range w.CTEs {
		cte := n.CTE
		if slices.ContainsFunc(s.ctes[outer:], func(other *commonTable) bool { return other.Name == cte.Name }) {
			panic(errorAt(s.sql, cte.Location, "Rename one of them.", "Two CTEs are named %q.", cte.Name))
		}
		if w.Recursive {
			s.ctes = append(s.ctes, cte)
		}
		before := s.reads
		s.reads, cte.open = 0, true
		s.visit(reflect.ValueOf(n))
		cte.weight, cte.open, s.reads = s.reads, false, before
		if !w.Recursive {
			s.ctes = append(s.ctes, cte)
		}
	}
}

func (s *surveyor) table(r *rangeVar) {
	if !r.Inherits {
		panic(errorAt(s.sql, findWord(s.sql, "only"), "Remove it.", "ONLY is not supported."))
	}
	for _, cte := range slices.Backward(s.ctes) {
		if r.cte == nil && r.Schema == "" && r.Name == cte.Name {
			r.cte, cte.recursive = cte, cte.recursive || cte.open
			s.reads += cte.weight
		}
	}
	if s.reads++; s.reads > maxReads {
		panic(errorAt(s.sql, r.Location, splitIt, "With each use of a CTE written out, the statement reads more than %d tables.", maxReads))
	}
	if r.cte != nil {
		return
	}
	name := strings.Join(slices.DeleteFunc([]string{r.Catalog, r.Schema, r.Name}, func(part string) bool { return part == "" }), ".")
	if r.table = slices.Index(s.tables, name) + 1; r.table == 0 {
		s.tables, s.offsets = append(s.tables, name), append(s.offsets, r.Location)
		r.table = len(s.tables)
	}
}
