package sqlguard

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/dialect"
	"github.com/sluice/sluice/gateway/compile"
)

var (
	dialects = []*dialect.Dialect{dialect.Postgres, dialect.DuckDB}

	storedTables = map[string]string{
		"customers": "id int8, tenant text, name text, email text, ssn text, card text, joined date, seen timestamptz, credit numeric, score float8, tags _text, doc jsonb, mood",
		"orders":    "id int8, tenant text, customer_id int4, amount numeric, note text, OrderDate date",
		"lineitem":  "l_returnflag text, l_linestatus text, l_quantity numeric, l_extendedprice numeric, l_discount numeric, l_tax numeric, l_shipdate date, tenant text",
	}
)

const shopContract = `fluidVersion: "0.7.6"
kind: DataProduct
id: test.shop
name: Shop
metadata: {owner: {team: tests}}
exposes:
- {exposeId: orders, kind: table, binding: {platform: postgres, format: postgres_table, location: {database: shop}}}
- {exposeId: lineitem, kind: table, binding: {platform: postgres, format: postgres_table, location: {database: shop}}}
- exposeId: customers
  kind: table
  binding: {platform: postgres, format: postgres_table, location: {database: shop}}
  policy:
    privacy:
      masking: [{column: email, strategy: mask}, {column: ssn, strategy: encrypt}, {column: card, strategy: hash}]
`

// shop compiles statements over made-up tables.
type shop struct {
	guard   *Guard
	layouts map[string]*compile.Layout
	// tenant is what rows are filtered by, unless it is empty.
	tenant string
}

func newShop(t testing.TB, d *dialect.Dialect, tenant string) *shop {
	path := filepath.Join(t.TempDir(), "shop.fluid.yaml")
	if err := os.WriteFile(path, []byte(shopContract), 0o600); err != nil {
		t.Fatal(err)
	}
	product, err := contracts.Load(path, contracts.Options{})
	if err != nil {
		t.Fatal(err)
	}
	s := &shop{New(), map[string]*compile.Layout{}, tenant}
	for _, e := range product.Exposes {
		table := &drivers.Table{SQL: "stored_" + e.ID}
		for column := range strings.SplitSeq(storedTables[e.ID], ", ") {
			name, kind, _ := strings.Cut(column, " ")
			table.Columns, table.Types = append(table.Columns, name), append(table.Types, kind)
		}
		if s.layouts[e.ID], err = compile.NewLayout(e, e.View(&contracts.Caller{}), table, d, []byte("key")); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func (s *shop) relation(name string) compile.Relation {
	r := compile.Relation{Layout: s.layouts[name]}
	if s.tenant != "" {
		r.Filter.Matches = []contracts.Match{{Column: "tenant", Values: []string{s.tenant}}}
	}
	return r
}

func (s *shop) compile(sql string) (compile.Statement, *Error) {
	statement, fault := s.guard.Parse(sql)
	if fault != nil {
		return compile.Statement{}, fault
	}
	var relations []compile.Relation
	for i, name := range statement.Tables() {
		if s.layouts[name] == nil {
			return compile.Statement{}, &Error{Message: "no such table", Fix: "name another", Token: name, Position: statement.Position(i)}
		}
		relations = append(relations, s.relation(name))
	}
	if relations == nil {
		relations = append(relations, s.relation("orders"))
	}
	compiled, err := statement.Compile(relations, 100)
	if err != nil && !errors.As(err, &fault) {
		panic(err)
	}
	return compiled, fault
}

// afresh compiles with an empty cache.
func (s *shop) afresh(sql string) (compile.Statement, *Error) {
	return (&shop{New(), s.layouts, s.tenant}).compile(sql)
}

func (s *shop) must(t testing.TB, sql string) compile.Statement {
	t.Helper()
	compiled, fault := s.compile(sql)
	if fault != nil {
		t.Fatalf("%.300s\nwas refused: %+v", sql, *fault)
	}
	return compiled
}

func (s *shop) refused(t testing.TB, sql string) *Error {
	t.Helper()
	compiled, fault := s.compile(sql)
	if fault == nil {
		t.Fatalf("%.300s\nwas compiled to %.300s", sql, compiled.SQL)
	}
	return fault
}
