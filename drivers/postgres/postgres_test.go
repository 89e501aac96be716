package postgres_test

import (
	"context"
	"fmt"
	"log"
	"maps"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/dialect"
	"github.com/sluice/sluice/drivers/drivertest"
	"github.com/sluice/sluice/drivers/postgres"
	"github.com/sluice/sluice/integration/servers"
)

var server *servers.Postgres

// setup also gives the role every default that could change a result.
const setup = drivertest.Fixture + `;
CREATE TYPE mood AS ENUM ('sad', 'so "so"');
CREATE DOMAIN positive AS bigint CHECK (VALUE > 0);
CREATE DOMAIN day AS date;
CREATE DOMAIN moods AS mood[];
CREATE TYPE inner_pair AS (at timestamptz, data bytea);
CREATE TYPE pair AS (id positive, "a ""b" text, moods mood[], doc jsonb, nested inner_pair[], cost money);
CREATE SEQUENCE counter;
ALTER ROLE sluice SET DateStyle = 'SQL, DMY';
ALTER ROLE sluice SET TimeZone = 'Asia/Kathmandu';
ALTER ROLE sluice SET IntervalStyle = 'sql_standard';
ALTER ROLE sluice SET bytea_output = 'escape';
ALTER ROLE sluice SET extra_float_digits = -3;
ALTER ROLE sluice SET standard_conforming_strings = off;
ALTER ROLE sluice SET client_encoding = 'LATIN1';
ALTER ROLE sluice SET lc_monetary = 'POSIX'`

func TestMain(m *testing.M) {
	var err error
	if server, err = servers.StartPostgres(); err != nil {
		log.Fatal(err)
	}
	code := 1
	if err = server.Exec(setup); err == nil {
		code = m.Run()
	}
	for _, err := range []error{err, server.Close(), goleak.Find()} {
		if err != nil {
			log.Print(err)
			code = 1
		}
	}
	os.Exit(code)
}

func locate(env, location map[string]string) (*drivers.Engine, *drivers.Source, drivers.Settings, error) {
	settings := drivers.Settings{Concurrency: 4, Wrap: func(c net.Conn) net.Conn { return c }, LookupEnv: func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}}
	registry, err := drivers.NewRegistry(postgres.Engine())
	if err != nil {
		return nil, nil, settings, err
	}
	binding := contracts.Binding{Platform: "postgres", Format: "postgres_table", Location: location}
	engine, source, err := registry.Locate(&contracts.Expose{ID: "conformance", Binding: binding}, settings)
	return engine, source, settings, err
}

func open(t testing.TB, env map[string]string, database, table string) (drivers.Driver, *drivers.Source) {
	t.Helper()
	engine, source, settings, err := locate(env, map[string]string{"database": database, "table": table})
	if err != nil {
		t.Fatal(err)
	}
	d, err := engine.Open(*source, settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.Close() })
	return d, source
}

func exec(t *testing.T, script string) string {
	t.Helper()
	result, err := server.Value(script)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func with(name, value string) map[string]string {
	env := server.Env()
	env[name] = value
	return env
}

func target(t *testing.T, env map[string]string) drivertest.Target {
	d, source := open(t, env, servers.PostgresDatabase, "")
	return drivertest.Target{
		Dialect: dialect.Postgres, Driver: d, Source: source, List: "ARRAY[%s]",
		Values: []drivertest.Value{
			{SQL: `'\x00ff10'::bytea`, JSON: `"AP8Q"`},
			{SQL: `'-1234567.05'::money`, JSON: `"-1234567.05"`},
			{SQL: `'0.05'::money`, JSON: `"0.05"`},
			{SQL: `'NaN'::numeric`, JSON: `"NaN"`},
			{SQL: `1e40::numeric`, JSON: `"1` + strings.Repeat("0", 40) + `"`},
			{SQL: `'192.0.2.1'::inet`, JSON: `"192.0.2.1"`},
			{SQL: `B'0101'`, JSON: `"0101"`},
			{SQL: `int4range(1, 5)`, JSON: `"[1,5)"`},
			{SQL: `box '(1,1),(0,0)'`, JSON: `"(1,1),(0,0)"`},
			{SQL: `'{"id":9007199254740993,"a":[1,null]}'::jsonb`, JSON: `{"a":[1,null],"id":9007199254740993}`},
			{SQL: `'[0:1]={1,2}'::int[]`, JSON: `[1,2]`},
			{SQL: `'so "so"'::mood`, JSON: `"so \"so\""`},
			{SQL: `'{sad,NULL}'::moods`, JSON: `["sad",null]`},
			{SQL: `9007199254740993::positive`, JSON: `"9007199254740993"`},
			{SQL: `ROW(1, NULL, 'a b')`, JSON: `["1",null,"a b"]`},
			{SQL: `ROW(NULL, '', '{}', NULL, NULL, NULL)::pair`, JSON: `{"id":null,"a \"b":"","moods":[],"doc":null,"nested":null,"cost":null}`},
			{
				SQL:  `ROW(5, 'x\"(,)', '{sad}', '{"k": 1.50}', ARRAY[ROW('2024-01-02 03:04:05+02', '\x00ff10')::inner_pair], 1234)::pair`,
				JSON: `{"id":5,"a \"b":"x\\\"(,)","moods":["sad"],"doc":{"k":1.50},"nested":[{"at":"2024-01-02 01:04:05+00:00","data":"AP8Q"}],"cost":"1234.00"}`,
			},
		},
		Refused: []string{"SELECT nextval('counter')", "DO $$ BEGIN END $$", "LOCK conformance", "NOTIFY x", "SELECT lo_import('{foreign}')",
			"SELECT set_config('transaction_read_only', 'off', true)"},
		Busy: func(marker string) bool {
			return exec(t, "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND usename = 'sluice' AND query LIKE '%"+marker+"%'") != "0"
		},
	}
}

func TestConformance(t *testing.T) {
	direct := target(t, server.Env())
	direct.Restart = restart
	drivertest.Run(t, direct)
}

func TestConformanceOfUntrustedStatements(t *testing.T) {
	untrusted := target(t, server.Env())
	untrusted.Untrusted, untrusted.Restart = true, restart
	drivertest.Run(t, untrusted)
}

func restart() error {
	server.Stop()
	return server.Start()
}

func TestBehindPgBouncer(t *testing.T) {
	pooler, err := servers.StartPgBouncer(server)
	if err != nil {
		t.Fatal(err)
	}
	defer pooler.Close()
	pooled := target(t, pooler.Env())
	drivertest.Run(t, pooled)
	drivertest.Expect(t, drivertest.Untrusted{Driver: pooled.Driver}, `"off","1s"`, "SELECT current_setting('jit'), current_setting('client_connection_check_interval')")

	const state = "SELECT concat_ws(' ', current_setting('IntervalStyle'), current_setting('statement_timeout'), current_setting('work_mem'), " +
		"current_setting('transaction_read_only'), (SELECT count(*) FROM pg_prepared_statements))"
	for range 4 {
		drivertest.Expect(t, pooled.Driver, `"77MB"`, "SELECT set_config('work_mem', '77MB', false)")
		if got, err := pooler.Value(state); err != nil || got != "sql_standard 0 4MB off 0" {
			t.Errorf("another client of the pooler found %q (error: %v)", got, err)
		}
	}
}

func TestSettingsDoNotOutliveAStatement(t *testing.T) {
	d, _ := open(t, server.Env(), servers.PostgresDatabase, "")
	drivertest.Expect(t, d, `"Asia/Tokyo"`, "SELECT set_config('TimeZone', 'Asia/Tokyo', false)")
	drivertest.Expect(t, d, `"UTC"`, "SELECT current_setting('TimeZone')")
}

func TestPreparedStatementsAreBounded(t *testing.T) {
	d, _ := open(t, server.Env(), servers.PostgresDatabase, "")
	for i := range 600 {
		drivertest.Expect(t, d, fmt.Sprint(i), fmt.Sprint("SELECT ", i))
	}
	drivertest.Expect(t, d, "true", "SELECT count(*) BETWEEN 200 AND 300 FROM pg_prepared_statements")
}

func TestArgumentsOfItsOwnTypes(t *testing.T) {
	d, _ := open(t, server.Env(), servers.PostgresDatabase, "")
	drivertest.Expect(t, d, "true,true", "SELECT '1.01'::money = $1, 'sad'::mood = $2", "1.01", "sad")
	for sql, arg := range map[string]string{
		"SELECT '1.01'::money = $1": "1.005", "SELECT '2024-01-02'::day = $1": "2024-01-02 03:04:05", `SELECT 'a'::"char" = $1`: "ab",
		"SELECT DATE '2024-01-02' = ANY($1)": "{2024-01-02 03:04:05}", "SELECT current_date = $1": "today",
	} {
		_, err := drivertest.Read(t.Context(), d, drivers.Statement{SQL: sql, Args: []string{arg}})
		drivertest.ExpectError(t, err, drivers.Invalid)
	}
}

func TestTypes(t *testing.T) {
	exec(t, "CREATE DOMAIN small AS positive; CREATE TYPE public.int4 AS ENUM (); CREATE TABLE typed (a small, b mood, c varchar(3)[], d public.int4, e char(2))")
	defer exec(t, "DROP TABLE typed; DROP TYPE small, public.int4")
	d, source := open(t, server.Env(), servers.PostgresDatabase, "typed")
	if table, err := d.Table(t.Context(), source); err != nil || strings.Join(table.Types, ",") != "int8,,_varchar,,bpchar" {
		t.Errorf("got %v (error: %v)", table, err)
	}
}

func TestChangedTable(t *testing.T) {
	exec(t, "CREATE TYPE size AS (w int); CREATE TABLE changing AS SELECT 1 AS a, 2 AS b, ROW(3)::size AS s")
	d, source := open(t, server.Env(), servers.PostgresDatabase, "changing")
	columns := func(want ...string) {
		t.Helper()
		if table, err := d.Table(t.Context(), source); err != nil || !slices.Equal(table.Columns, want) {
			t.Fatalf("got %v (error: %v), want %q", table, err, want)
		}
	}
	read := func(sql string) error {
		_, err := drivertest.Read(t.Context(), d, drivers.Statement{SQL: sql})
		return err
	}
	columns("a", "b", "s")
	drivertest.Expect(t, d, `1,{"w":3}`, "SELECT a, s FROM changing WHERE b = $1", "2")

	exec(t, "ALTER TABLE changing ALTER a TYPE text, ALTER b TYPE text")
	drivertest.Expect(t, d, `"1",{"w":3}`, "SELECT a, s FROM changing WHERE b = $1", "2")

	exec(t, "ALTER TYPE size ADD ATTRIBUTE h int")
	drivertest.ExpectError(t, read("SELECT s FROM changing"), drivers.Failed, "try again")
	drivertest.Expect(t, d, `{"w":3,"h":null}`, "SELECT s FROM changing")

	exec(t, "ALTER TABLE changing DROP b")
	drivertest.ExpectError(t, read("SELECT b FROM changing"), drivers.Invalid)
	columns("a", "s")

	exec(t, "DROP TABLE changing; DROP TYPE size")
	drivertest.ExpectError(t, read("SELECT a FROM changing"), drivers.Missing)
	_, err := d.Table(t.Context(), source)
	drivertest.ExpectError(t, err, drivers.Missing, "public.changing")
}

func TestNamesMatchWhateverTheirCase(t *testing.T) {
	exec(t, `CREATE TABLE "Twin" (a int); CREATE TABLE twin (a int); CREATE VIEW "Only ""One""" AS SELECT 1`)
	defer exec(t, `DROP TABLE "Twin", twin; DROP VIEW "Only ""One"""`)
	for name, want := range map[string]string{"Twin": `"Twin"`, "twin": `"twin"`, `ONLY "ONE"`: `"Only ""One"""`, "TWIN": ""} {
		d, source := open(t, server.Env(), strings.ToUpper(servers.PostgresDatabase), name)
		table, err := d.Table(t.Context(), source)
		if want == "" {
			drivertest.ExpectError(t, err, drivers.BadSource, "public.Twin", "public.twin")
		} else if err != nil || table.SQL != `"public".`+want {
			t.Errorf("%s gave %v (error: %v)", name, table, err)
		}
	}
}

func TestSignInFailures(t *testing.T) {
	d, _ := open(t, with("POSTGRES_PASSWORD", "CANARY1"), servers.PostgresDatabase, "")
	err := d.Ping(t.Context())
	drivertest.ExpectError(t, err, drivers.Unavailable, "POSTGRES_PASSWORD", "28P01")
	if strings.Contains(fmt.Sprintf("%#v", err), "CANARY1") {
		t.Errorf("the password is in %v", err)
	}
	d, _ = open(t, server.Env(), "absent", "")
	drivertest.ExpectError(t, d.Ping(t.Context()), drivers.Missing, "database")
	d, _ = open(t, with("POSTGRES_SSLMODE", "require"), servers.PostgresDatabase, "")
	drivertest.ExpectError(t, d.Ping(t.Context()), drivers.Unavailable, "POSTGRES_SSLMODE")
}

func TestBadSettings(t *testing.T) {
	location := map[string]string{"dataset": "shop", "schema": "sales", "name": "orders"}
	if _, source, _, err := locate(server.Env(), location); err != nil || source.Reference != "shop.sales.orders" {
		t.Errorf("got %v (error: %v)", source, err)
	}
	for name, value := range map[string]string{
		"POSTGRES_HOST": "postgres://u:CANARY@127.0.0.1", "POSTGRES_PORT": "CANARY", "POSTGRES_USER": "", "POSTGRES_SSLMODE": "CANARY",
	} {
		engine, source, settings, err := locate(with(name, value), location)
		if err == nil {
			_, err = engine.Open(*source, settings)
		}
		drivertest.ExpectError(t, err, drivers.BadSource, name)
		if strings.Contains(fmt.Sprint(err), "CANARY") {
			t.Errorf("the value is in %v", err)
		}
	}
	_, _, _, err := locate(server.Env(), nil)
	drivertest.ExpectError(t, err, drivers.BadSource, "database")
}

func TestLibpqVariablesAreIgnored(t *testing.T) {
	for name, value := range map[string]string{
		"PGPASSWORD": servers.PostgresPassword, "PGOPTIONS": "-c work_mem=77MB", "PGTARGETSESSIONATTRS": "standby", "PGSSLMODE": "require",
	} {
		t.Setenv(name, value)
	}
	d, _ := open(t, server.Env(), servers.PostgresDatabase, "")
	drivertest.Expect(t, d, `"4MB"`, "SELECT current_setting('work_mem')")
	env := server.Env()
	maps.DeleteFunc(env, func(name, _ string) bool { return name == "POSTGRES_PASSWORD" })
	d, _ = open(t, env, servers.PostgresDatabase, "")
	drivertest.ExpectError(t, d.Ping(t.Context()), drivers.Unavailable)
}

func TestEngineDown(t *testing.T) {
	d, source := open(t, server.Env(), servers.PostgresDatabase, "")
	drivertest.Expect(t, d, "1", "SELECT 1")
	held := func() int {
		files, err := os.ReadDir("/dev/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(files) + runtime.NumGoroutine()
	}
	before := held()
	server.Stop()
	var callers sync.WaitGroup
	for range 10 {
		callers.Go(func() {
			for range 100 {
				drivertest.ExpectError(t, d.Ping(t.Context()), drivers.Unavailable)
			}
		})
	}
	callers.Wait()
	_, err := d.Table(t.Context(), source)
	drivertest.ExpectError(t, err, drivers.Unavailable)
	drivertest.Eventually(t, "sockets and goroutines are back to their number", func() bool { return held() <= before })
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	drivertest.Expect(t, d, "1", "SELECT 1")
	d.Close()
	drivertest.ExpectError(t, d.Ping(t.Context()), drivers.Unavailable, "closed")
}

func BenchmarkTenRows(b *testing.B) {
	d, _ := open(b, server.Env(), servers.PostgresDatabase, "")
	stmt := drivers.Statement{SQL: "SELECT id, price, ratio, sent, code FROM conformance, generate_series(1, 10) WHERE n = $1", Args: []string{"1"}, MaxRowBytes: 1 << 20}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := drivertest.Read(context.Background(), d, stmt); err != nil {
			b.Fatal(err)
		}
	}
}
