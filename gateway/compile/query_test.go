package compile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/contracts/examples"
	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/dialect"
)

// exampleOrders is the demo's expose as one tenant sees it, with country stored as the given type.
func exampleOrders(t testing.TB, countryType string) (*Model, []Relation) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, examples.Files); err != nil {
		t.Fatal(err)
	}
	product, err := contracts.Load(filepath.Join(dir, examples.Orders), contracts.Options{})
	if err != nil {
		t.Fatal(err)
	}
	e, caller := product.Exposes[0], &contracts.Caller{Trust: contracts.Operator, Attributes: map[string][]string{"tenant_id": {"north"}}}
	rows, err := e.RowFilter(caller)
	if err != nil {
		t.Fatal(err)
	}
	table := &drivers.Table{SQL: "stored", Columns: declaredNames(e), Types: []string{"int4", "text", "date", countryType, "numeric", "text", "text", "numeric"}}
	layout, err := NewLayout(e, e.View(caller), table, dialect.Postgres, []byte("key"))
	if err != nil {
		t.Fatal(err)
	}
	return &Model{Expose: e, View: e.View(caller), Columns: layout.Columns()}, []Relation{{layout, rows}}
}

func compiled(t testing.TB, model *Model, relations []Relation, question Question) Statement {
	q, fault := Resolve(model, question)
	if fault != nil {
		t.Fatal(fault)
	}
	statement, err := q.Compile(relations, 10)
	if err != nil {
		t.Fatal(err)
	}
	return statement
}

func where(key string, operator Operator, values ...string) Filter {
	return Filter{key, []Condition{{Operator: operator, Values: values}}}
}

func TestOnlyComparisonsThatCannotFailGoInsideTheFence(t *testing.T) {
	model, relations := exampleOrders(t, "_json")
	statement := compiled(t, model, relations, Question{Metric: "revenue", Filters: []Filter{
		where("order_id", AtLeast, "-1.5"), where("tenant_id", In, "a", "b"),
		where("country", In, "{}"), where("card", In, "4242"), where("month", Below, "2024-01-01"),
	}})
	_, conditions, _ := strings.Cut(statement.SQL, " WHERE ")
	const want = `"tenant_id" IN ($4) AND "order_id" >= CAST($1 AS BIGINT) AND "tenant_id" IN ($2, $3) OFFSET 0) AS "orders"
WHERE "country" = $5 AND "card" = $6 AND DATE_TRUNC('month', ("ordered_on") + INTERVAL '0') < $7
LIMIT 11`
	if conditions != want || !slices.Equal(statement.Args, []string{"-1", "a", "b", "north", "{}", "4242", "2024-01-01"}) {
		t.Errorf("got %q with\n%s\nwant it to end in\n%s", statement.Args, statement.SQL, want)
	}
}

func BenchmarkSimpleQuery(b *testing.B) {
	model, relations := exampleOrders(b, "text")
	question := Question{Metric: "revenue", Dimensions: []string{"month"}, Filters: []Filter{where("country", In, "DE")}}
	b.ReportAllocs()
	for b.Loop() {
		compiled(b, model, relations, question)
	}
}
