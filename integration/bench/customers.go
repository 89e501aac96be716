package main

import (
	"fmt"
	"maps"
	"strings"
	"syscall"

	"github.com/sluice/sluice/integration/servers"
)

// The table of the throughput sections: a thousand customers for each of a hundred tenants.
const (
	tenants   = 100
	customers = 100_000

	customersSQL = `CREATE TABLE customers AS SELECT n::bigint AS id, 'tenant-' || n % 100 AS tenant_id, 'Customer ' || n AS name,
		'customer' || n || '@example.com' AS email, (ARRAY['DE', 'FR', 'NL'])[1 + n % 3] AS country,
		(n % 9973 + 0.25)::numeric(12,2) AS balance, date '2020-01-01' + n % 1500 AS joined
		FROM generate_series(1, 100000) n ORDER BY 2, 1;
		CREATE INDEX ON customers (tenant_id, id); ANALYZE customers`

	postgresBinding = "{platform: postgres, format: postgres_table, location: {database: " + servers.PostgresDatabase + ", table: customers}}"
	csvBinding      = "{platform: local, format: csv, location: {path: customers.csv, table: customers}}"
)

func (b *bench) customersContract(binding string) string {
	return b.write("customers.fluid.yaml", `fluidVersion: "0.7.6"
kind: DataProduct
id: bench.customers
name: Customers
metadata: {owner: {team: bench}}
exposes:
- exposeId: customers
  kind: table
  binding: `+binding+`
  contract:
    schema:
    - {name: id, type: bigint}
    - {name: tenant_id, type: text}
    - {name: name, type: text}
    - {name: email, type: text, sensitivity: pii}
    - {name: country, type: text}
    - {name: balance, type: "numeric(12,2)"}
    - {name: joined, type: date}
  policy:
    agentPolicy: {allowedModels: [bench], maxTokensPerDay: 1000000000000}
    rowFilters: [{column: tenant_id, equals: "${caller.tenant_id}"}]
  semantics:
    measures: [{name: total, agg: sum, expr: balance}]
`)
}

func (b *bench) customersFile() {
	var csv strings.Builder
	csv.WriteString("id,tenant_id,name,email,country,balance,joined\n")
	for n := 1; n <= customers; n++ {
		fmt.Fprintf(&csv, "%[1]d,tenant-%[2]d,Customer %[1]d,customer%[1]d@example.com,%[3]s,%[4]d.25,2020-01-%02[5]d\n",
			n, n%tenants, []string{"DE", "FR", "NL"}[n%3], n%9973, 1+n%28)
	}
	b.write("customers.csv", csv.String())
}

func (b *bench) customersInPostgres() *servers.Postgres {
	server := must(servers.StartPostgres())
	b.later(server.Close)
	check(server.Exec(customersSQL))
	return server
}

// governed is a site that verifies tokens and counts calls, with a token for each tenant.
func (b *bench) governed(environments ...map[string]string) (site servers.Sluice, tokens []string) {
	site = b.site()
	site.Env["FLUID_MCP_RATE_LIMIT"] = "1000000000"
	for _, env := range append(environments, b.issuer.Env()) {
		maps.Copy(site.Env, env)
	}
	return site, b.tokens(tenants)
}

// tokens are those of so many callers, who take the tenants in turn.
func (b *bench) tokens(callers int) (tokens []string) {
	for i := range callers {
		tokens = append(tokens, must(b.issuer.Token(fmt.Sprintf(`{"sub":"agent-%d","tenant_id":"tenant-%d","model":"bench"}`, i, i%tenants))))
	}
	return tokens
}

func (b *bench) serve(site servers.Sluice, args ...string) *servers.Gateway {
	gateway := must(site.Serve(args...))
	b.later(func() error { gateway.Stop(syscall.SIGKILL); return nil })
	return gateway
}

// sampling gives each connection a tenant of its own, so that no two calls in flight are alike.
func sampling(tokens []string, rows int) func(connection, n int) request {
	arguments, markers := fmt.Sprintf(`{"limit":%d}`, rows), tenantMarkers()
	return func(connection, _ int) request {
		return request{token: tokens[connection], tool: "sample", arguments: arguments, marker: markers[connection], times: rows}
	}
}

// inTurn has the connections go through all the callers, for ten rows each.
func inTurn(tokens []string, connections int) func(connection, n int) request {
	markers := tenantMarkers()
	return func(connection, n int) request {
		i := (n*connections + connection) % len(tokens)
		return request{token: tokens[i], tool: "sample", arguments: `{}`, marker: markers[i%tenants], times: 10}
	}
}

func tenantMarkers() (markers [][]byte) {
	for i := range tenants {
		markers = append(markers, fmt.Appendf(nil, `\"tenant-%d\"`, i))
	}
	return markers
}
