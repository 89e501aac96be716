package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/sluice/sluice/integration/servers"
)

const (
	// `make bench` installs it.
	toolboxProgram = ".tools/toolbox/node_modules/@toolbox-sdk/*/bin/toolbox"
	allColumns     = "id, tenant_id, name, email, country, balance, joined"
)

// toolbox is Google's MCP Toolbox for Databases, which governs nothing.
type toolbox struct {
	*servers.Process
	url string
}

func toolboxPath() string {
	programs := must(filepath.Glob(toolboxProgram))
	if len(programs) == 0 {
		check(fmt.Errorf("there is no %s: `make bench` installs it", toolboxProgram))
	}
	return programs[0]
}

func (b *bench) startToolbox(postgres *servers.Postgres, pool int) toolbox {
	config := b.write(fmt.Sprintf("tools-%d.yaml", pool), fmt.Sprintf(`sources:
  pg: {kind: postgres, host: 127.0.0.1, port: "%d", database: %s, user: %s, password: %s, queryParams: {pool_max_conns: "%d"}}
tools:
  sample:
    kind: postgres-sql
    source: pg
    description: Rows of a tenant.
    parameters: [{name: tenant, type: string, description: The tenant.}, {name: limit, type: integer, description: How many rows.}]
    statement: SELECT %s FROM customers WHERE tenant_id = $1 LIMIT $2
  query_sql: {kind: postgres-execute-sql, source: pg, description: Any SQL.}
`, postgres.Port, servers.PostgresDatabase, servers.PostgresUser, servers.PostgresPassword, pool, allColumns))
	port := must(servers.FreePort())
	cmd := exec.Command(toolboxPath(), "--config", config, "-a", "127.0.0.1", "-p", fmt.Sprint(port), "--disable-version-check", "--disable-reload", "--log-level", "ERROR")
	process := must(servers.Start(cmd, config+".log", servers.Listening(port)))
	b.later(func() error { process.Stop(syscall.SIGKILL); return nil })
	return toolbox{process, "http://" + servers.Address(port) + "/mcp"}
}

// bestToolbox runs at the pool size that gives it the most calls.
func (b *bench) bestToolbox(postgres *servers.Postgres) toolbox {
	pools := []int{4, 8, 16, 32, 64}
	var candidates []target
	for _, pool := range pools {
		candidates = append(candidates, b.startToolbox(postgres, pool).sampling(10))
	}
	var calls []float64
	for i, o := range b.alternate(connections, candidates...) {
		calls = append(calls, o.perSecond)
		candidates[i].process.Stop(syscall.SIGKILL)
	}
	best := pools[slices.Index(calls, slices.Max(calls))]
	b.report("Toolbox's best pool", "%d connections: pools of %d give %.0f calls/s", best, pools, calls)
	return b.startToolbox(postgres, best)
}

func (t toolbox) sampling(rows int) target {
	markers := tenantMarkers()
	return target{t.url, t.Process, func(connection, _ int) request {
		return request{tool: "sample", arguments: fmt.Sprintf(`{"tenant":"tenant-%d","limit":%d}`, connection, rows), marker: markers[connection], times: rows}
	}}
}
