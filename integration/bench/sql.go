package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/sluice/sluice/integration/servers"
	"github.com/sluice/sluice/integration/tpc"
)

func freeSQLCosts(b *bench) {
	b.parts(
		part{"the guard, TPC-H Q1 new (under 500,000 ns)", "./gateway/sqlguard", "BenchmarkNewStatement", "1s"},
		part{"repeated (under 10,000 ns)", "./gateway/sqlguard", "BenchmarkRepeatedStatement", "1s"},
		part{"with other literals", "./gateway/sqlguard", "BenchmarkOtherLiterals", "1s"},
	)
	postgres := must(servers.StartPostgres())
	b.later(postgres.Close)
	b.keyLookup(postgres)

	local := must(tpc.Generate(b.site().Dir, tpc.H, 1))
	duckdb := must(sql.Open("duckdb", local.Path+"?access_mode=read_only"))
	b.later(duckdb.Close)
	duckdb.SetMaxOpenConns(1)
	must(duckdb.Exec("USE " + tpc.Whole))
	b.tpch("DuckDB, scale 1", local, local.LocalBinding, duckdb, nil)

	loaded := must(tpc.Generate(b.site().Dir, tpc.H, 0.1))
	check(loaded.Load(context.Background(), postgres.DSN()))
	// Sluice turns JIT off for free SQL, and it only slows queries of this size.
	direct := must(sql.Open("pgx", postgres.DSN()+"&jit=off&search_path="+tpc.Whole))
	b.later(direct.Close)
	b.tpch("Postgres, scale 0.1", loaded, tpc.PostgresBinding(servers.PostgresDatabase), direct, postgres.Env())
}

// timedSQL is how long query_sql takes, in milliseconds.
func timedSQL(client servers.Client, statement string) float64 {
	arguments := must(json.Marshal(map[string]string{"sql": statement}))
	return timed(func() { answer(client, "query_sql", string(arguments)) })
}

func timedDirectly(db *sql.DB, statement string) float64 {
	started := time.Now()
	rows := must(db.Query(statement))
	defer rows.Close()
	for rows.Next() {
		continue
	}
	check(rows.Err())
	return milliseconds(time.Since(started))
}

// tpch adds up each query's median, taken alternately through Sluice and directly.
func (b *bench) tpch(engine string, data *tpc.Data, binding func(tpc.Table) string, direct *sql.DB, env map[string]string) {
	site, tokens := b.governed(env)
	dir := filepath.Dir(data.Path)
	b.write(filepath.Join(filepath.Base(dir), "tpc.fluid.yaml"), data.Contract(binding, false))
	gateway := b.serve(site, dir, "--allow-sql", "--max-sample-rows", "100000")
	defer gateway.Stop(syscall.SIGTERM)
	client := servers.Client{URL: gateway.URL, Token: tokens[0]}
	var guarded, plain float64
	for _, query := range data.Queries {
		var ours, theirs []float64
		for range rounds {
			ours, theirs = append(ours, timedSQL(client, query)), append(theirs, timedDirectly(direct, query))
		}
		guarded, plain = guarded+median(ours), plain+median(theirs)
	}
	b.report("TPC-H on "+engine, "%.0f ms against the engine's own %.0f ms: %.2f (at most 1.10)", guarded, plain, guarded/plain)
}

func (b *bench) keyLookup(postgres *servers.Postgres) {
	check(postgres.Exec(`CREATE TABLE customers AS SELECT n::bigint AS id, 'tenant-' || n % 2 AS tenant_id, 'Customer ' || n AS name, '' AS email,
		'DE' AS country, 0::numeric(12,2) AS balance, current_date AS joined FROM generate_series(1, 1000000) n;
		ALTER TABLE customers ADD PRIMARY KEY (id); ANALYZE customers`))
	site, tokens := b.governed(postgres.Env())
	gateway := b.serve(site, b.customersContract(postgresBinding), "--allow-sql")
	client, id := servers.Client{URL: gateway.URL, Token: tokens[0]}, 0
	lookup := func(times int, key string) float64 {
		return medianOf(times, func() float64 {
			id += 1998
			return timedSQL(client, fmt.Sprintf("SELECT name FROM customers WHERE %s = %d", key, id))
		})
	}
	const lookups = 201
	indexed, scanned := lookup(lookups, "id"), lookup(rounds, "id + 0")
	gateway.Stop(syscall.SIGTERM) // a session reports its counts when it ends
	time.Sleep(time.Second)
	b.report("a key in a million row-filtered rows", "%.2f ms, %.4f of a scan's time; %s index scans for %d lookups", indexed, indexed/scanned,
		must(postgres.Value("SELECT idx_scan FROM pg_stat_user_tables WHERE relname = 'customers'")), lookups)
}
