// Package sqlguard compiles a caller's SQL over governed relations. It is pure.
//
// A statement is parsed as PostgreSQL and held to an allow-list. Every table,
// column, function and operator in it is resolved and typed, and fresh SQL is
// printed with aliases of the guard's own. So no name of the caller's reaches
// an engine, and nothing can resolve to anything but a governed relation.
package sqlguard

import (
	"slices"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sluice/sluice/gateway/compile"
)

// The bounds of the cache.
const (
	keptShapes   = 1024
	keptVariants = 8
	// keptBytes is the size of the largest statement that is kept, as written and as compiled.
	keptBytes = 16 << 10
)

// Guard remembers the statements that it has compiled, by their shape. It is safe for concurrent use.
type Guard struct {
	shapes *lru.Cache[string, *shape]
}

// New returns a guard with an empty cache.
func New() *Guard {
	shapes, _ := lru.New[string, *shape](keptShapes) // fails only for a size below one
	return &Guard{shapes}
}

// shape is what statements share that differ only in their literals.
type shape struct {
	tables []string
	shown  string
	// variants are the latest templates. The slice is replaced, never changed.
	variants atomic.Pointer[[]*template]
}

// Statement is SQL whose syntax is allowed. It is for one goroutine.
type Statement struct {
	sql   string
	slots []slot
	shape *shape
	// tree is nil until it is needed, if the shape was known.
	tree *tree
}

// Parse checks a statement's syntax and finds its tables.
func (g *Guard) Parse(sql string) (*Statement, *Error) {
	if fault := checkText(sql); fault != nil {
		return nil, fault
	}
	key, slots := shapeOf(sql)
	s := &Statement{sql: sql, slots: slots}
	var known bool
	if s.shape, known = g.shapes.Get(key); known {
		return s, nil
	}
	if fault := s.parse(); fault != nil {
		return nil, fault
	}
	s.shape = &shape{tables: s.tree.tables, shown: shown(sql)}
	s.shape.variants.Store(new([]*template))
	if len(key) <= keptBytes {
		g.shapes.Add(key, s.shape)
	}
	return s, nil
}

func (s *Statement) parse() (fault *Error) {
	if s.tree == nil {
		s.tree, fault = parse(s.sql, nil)
	}
	return fault
}

// Tables are the names that the statement reads, each once, with dots between their parts.
func (s *Statement) Tables() []string { return s.shape.tables }

// Position is where one of Tables is first named, in characters from 1.
func (s *Statement) Position(table int) int {
	if fault := s.parse(); fault != nil {
		return fault.Position
	}
	return errorAt(s.sql, s.tree.offsets[table], "", "").Position
}

// Compile writes the statement for an engine, asking for at most one row past
// the limit. relations holds the relation for each of Tables or, if there are
// none, any one, for its dialect. A refusal is an *Error.
func (s *Statement) Compile(relations []compile.Relation, limit int) (compile.Statement, error) {
	variants := *s.shape.variants.Load()
	for _, t := range variants {
		if args, ok := t.accepts(relations, limit, s.slots); ok {
			return t.fill(relations, args)
		}
	}
	if fault := s.parse(); fault != nil {
		return compile.Statement{}, fault
	}
	t, fault := s.compile(relations, limit, nil)
	if fault != nil {
		return compile.Statement{}, fault
	}
	if t.size <= keptBytes {
		// Of two calls that race here one loses its template, which costs only a compilation.
		variants = slices.Concat([]*template{t}, variants[:min(len(variants), keptVariants-1)])
		s.shape.variants.Store(&variants)
	}
	args, _ := t.accepts(relations, limit, s.slots)
	return t.fill(relations, args)
}
