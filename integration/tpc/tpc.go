// Package tpc makes the TPC-H and TPC-DS tables and queries with DuckDB's
// generators, for tests and benchmarks on DuckDB and Postgres.
package tpc

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2" // the generators and the queries are built into it
	"github.com/jackc/pgx/v5/pgconn"
)

// Suite is one of the two benchmarks.
type Suite struct {
	name, generator string
	// indexes are what Postgres needs for the correlated subqueries, besides one on each table's first column.
	indexes []string
	// kept holds a condition for each table of which only a part is wanted.
	kept map[string]string
}

// someItems has the items that the TPC-DS queries ask for by name, and one in 16 of the rest.
const someItems = " IN (SELECT i_item_sk FROM item WHERE i_item_sk % 16 = 1 OR i_class = 'maternity' OR " +
	"i_manufact_id IN (128, 129, 270, 350, 423, 677, 694, 808, 821, 940, 977))"

var (
	// H is TPC-H.
	H = Suite{"tpch", "dbgen", []string{"lineitem (l_partkey, l_suppkey)", "orders (o_custkey)", "partsupp (ps_suppkey)"}, nil}
	// DS is TPC-DS with the sales of about a tenth of its items. Below scale 1 the
	// dimensions lack the values that the queries ask for, and all of scale 1 is slow.
	DS = Suite{"tpcds", "dsdgen", []string{
		"item (i_category)", "item (i_manufact)", "store_sales (ss_customer_sk)", "store_sales (ss_item_sk, ss_ticket_number)",
		"store_returns (sr_item_sk, sr_ticket_number)", "catalog_sales (cs_item_sk)", "catalog_sales (cs_order_number)",
		"catalog_sales (cs_ship_customer_sk)", "catalog_returns (cr_order_number)", "web_sales (ws_item_sk)", "web_sales (ws_order_number)",
		"web_sales (ws_bill_customer_sk)", "web_returns (wr_order_number)", "inventory (inv_item_sk)",
	}, map[string]string{
		"item":        "i_manufact IN (SELECT i_manufact FROM item WHERE i_manufact_id BETWEEN 738 AND 778) OR i_item_sk" + someItems,
		"store_sales": "ss_item_sk" + someItems,
		// A class of items whose only sale was free would make queries 12 and 20 divide by zero.
		"catalog_sales": "cs_ext_sales_price IS DISTINCT FROM 0 AND cs_item_sk" + someItems,
		"web_sales":     "ws_ext_sales_price IS DISTINCT FROM 0 AND ws_item_sk" + someItems,
		"store_returns": "sr_item_sk" + someItems, "catalog_returns": "cr_item_sk" + someItems, "web_returns": "wr_item_sk" + someItems,
		"inventory":             "inv_date_sk % 2 = 0 AND inv_item_sk" + someItems,
		"customer_demographics": "cd_demo_sk < 200000 OR cd_demo_sk IN (SELECT c_current_cdemo_sk FROM customer UNION SELECT wr_refunded_cdemo_sk FROM web_returns)",
	}}
)

// The schemas that hold the tables, on either engine.
const (
	// Whole has all the rows.
	Whole = "whole"
	// Filtered has the rows that pass each table's Filter.
	Filtered = "filtered"
)

// Data is a suite's tables in a DuckDB file, and its queries in order.
type Data struct {
	Suite
	Path    string
	Tables  []Table
	Queries []string
}

// Table is a table of a suite.
type Table struct {
	Name string
	// Columns are "name type", in words that both engines and FLUID know.
	Columns []string
}

func (t Table) key() string { return strings.Fields(t.Columns[0])[0] }

// Filter is a condition that hides about one row in 17.
func (t Table) Filter() string { return t.key() + " % 17 <> 5" }

// Generate writes a suite's file, and a CSV of each table, into a folder.
func Generate(dir string, suite Suite, scale float64) (_ *Data, err error) {
	d := &Data{Suite: suite, Path: filepath.Join(dir, suite.name+".duckdb")}
	db, err := sql.Open("duckdb", "")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if _, err := db.Exec(fmt.Sprintf("CALL %s(sf = %g); ATTACH %s AS file; CREATE SCHEMA file.%s; CREATE SCHEMA file.%s", suite.generator, scale, quoted(d.Path), Whole, Filtered)); err != nil {
		return nil, err
	}
	if d.Queries, err = texts(db, "SELECT query FROM "+suite.name+"_queries() ORDER BY query_nr"); err != nil {
		return nil, err
	}
	tables, err := texts(db, "SELECT table_name || ';' || string_agg(column_name || ' ' || data_type, ';' ORDER BY column_index) FROM duckdb_columns() WHERE NOT internal GROUP BY table_name ORDER BY 1")
	for _, line := range tables {
		parts := strings.Split(line, ";")
		t := Table{parts[0], parts[1:]}
		d.Tables = append(d.Tables, t)
		script := fmt.Sprintf("CREATE TABLE file.%[1]s.%[2]s AS FROM %[2]s WHERE %[3]s; USE file; %[4]s; COPY %[1]s.%[2]s TO %[5]s (HEADER false); USE memory",
			Whole, t.Name, cmp.Or(suite.kept[t.Name], "true"), t.filteredCopy(), quoted(d.csv(t)))
		if _, err := db.Exec(script); err != nil {
			return nil, err
		}
	}
	return d, err
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (t Table) filteredCopy() string {
	return fmt.Sprintf("CREATE TABLE %[1]s.%[3]s AS SELECT * FROM %[2]s.%[3]s WHERE %[4]s", Filtered, Whole, t.Name, t.Filter())
}

func (d *Data) csv(t Table) string { return filepath.Join(filepath.Dir(d.Path), t.Name+".csv") }

func texts(db *sql.DB, query string) (all []string, err error) {
	rows, err := db.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		all = append(all, text)
	}
	return all, rows.Err()
}

// Load makes both schemas, indexed and analysed, in a Postgres database that has neither.
func (d *Data) Load(ctx context.Context, dsn string) error {
	conn, err := pgconn.Connect(ctx, dsn)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	run := func(format string, args ...any) {
		if err == nil {
			err = conn.Exec(ctx, fmt.Sprintf(format, args...)).Close()
		}
	}
	run("CREATE SCHEMA %s; CREATE SCHEMA %s", Whole, Filtered)
	indexes := slices.Clone(d.indexes)
	for _, t := range d.Tables {
		run("CREATE UNLOGGED TABLE %s.%s (%s)", Whole, t.Name, strings.Join(t.Columns, ", "))
		if err == nil {
			err = d.copyIn(ctx, conn, t)
		}
		run("%s", strings.Replace(t.filteredCopy(), "TABLE", "UNLOGGED TABLE", 1))
		indexes = append(indexes, t.Name+" ("+t.key()+")")
	}
	for _, index := range indexes {
		run("CREATE INDEX ON %[1]s.%[3]s; CREATE INDEX ON %[2]s.%[3]s", Whole, Filtered, index)
	}
	run("VACUUM ANALYZE")
	return err
}

func (d *Data) copyIn(ctx context.Context, conn *pgconn.PgConn, t Table) error {
	file, err := os.Open(d.csv(t))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = conn.CopyFrom(ctx, file, "COPY "+Whole+"."+t.Name+" FROM STDIN (FORMAT csv)")
	return err
}

// LocalBinding binds a table in the DuckDB file, for a contract in the same folder.
func (d *Data) LocalBinding(t Table) string {
	return fmt.Sprintf("{platform: local, format: other, location: {dbFile: %s, schema: %s, table: %s}}", filepath.Base(d.Path), Whole, t.Name)
}

// PostgresBinding binds the tables that Load has put in a database.
func PostgresBinding(database string) func(Table) string {
	return func(t Table) string {
		return fmt.Sprintf("{platform: postgres, format: postgres_table, location: {database: %s, schema: %s, table: %s}}", database, Whole, t.Name)
	}
}

// Contract has an expose for each table, with its Filter as a row filter if asked.
func (d *Data) Contract(binding func(Table) string, filtered bool) string {
	var out strings.Builder
	fmt.Fprintf(&out, "fluidVersion: \"0.7.6\"\nkind: DataProduct\nid: bench.%[1]s\nname: %[1]s\nmetadata: {owner: {team: tests}}\nexposes:\n", d.name)
	for _, t := range d.Tables {
		fmt.Fprintf(&out, "- exposeId: %s\n  kind: table\n  binding: %s\n  policy:\n    agentPolicy: {maxTokensPerRequest: 10000000}\n", t.Name, binding(t))
		if filtered {
			fmt.Fprintf(&out, "    privacy: {rowLevelPolicy: {expression: %q}}\n", t.Filter())
		}
		out.WriteString("  contract:\n    schema:\n")
		for _, column := range t.Columns {
			name, kind, _ := strings.Cut(column, " ")
			fmt.Fprintf(&out, "    - {name: %s, type: %q}\n", name, kind)
		}
	}
	return out.String()
}
