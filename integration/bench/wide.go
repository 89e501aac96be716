package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/integration/servers"
)

// numbersContract declares a table of so many integer columns, c1 and up.
func (b *bench) numbersContract(dir, binding string, columns int) string {
	var schema strings.Builder
	for i := range columns {
		fmt.Fprintf(&schema, "{name: c%d, type: bigint}, ", i+1)
	}
	return b.write(filepath.Join(dir, "numbers.fluid.yaml"), `fluidVersion: "0.7.6"
id: bench.numbers
exposes:
- exposeId: numbers
  binding: `+binding+`
  contract: {schema: [`+schema.String()+`]}
  policy: {agentPolicy: {maxTokensPerRequest: 50000000}}
  semantics: {measures: [{name: total, agg: sum, expr: c2}]}
`)
}

func numbersSQL(columns, rows int) string {
	var selected []string
	for i := range columns {
		selected = append(selected, fmt.Sprintf("CAST(n AS bigint) * %d %% 1000003 AS c%d", 2*i+1, i+1))
	}
	return fmt.Sprintf("SELECT %s FROM generate_series(1, %d) AS s(n)", strings.Join(selected, ", "), rows)
}

// everyInterface times each tool from the official client's side, its own decoding included.
func everyInterface(b *bench) {
	postgres := must(servers.StartPostgres())
	b.later(postgres.Close)
	b.report("milliseconds", "%9s %9s %9s %9s", "stdio", "HTTP", "SSE", "call")
	for _, columns := range []int{5, 50, 500} {
		table := fmt.Sprint("numbers", columns)
		check(postgres.Exec("CREATE TABLE " + table + " AS " + numbersSQL(columns, 10_000)))
		site := b.site()
		site.Env = postgres.Env()
		site.Env["FLUID_MCP_RATE_LIMIT"] = "0"
		args := []string{b.numbersContract(table, strings.Replace(postgresBinding, "customers", table, 1), columns), "--allow-sql", "--max-sample-rows", "10000"}
		interfaces := b.interfaces(site, args)
		row := func(what, tool, arguments string) {
			figures := make([]any, len(interfaces))
			for i, call := range interfaces {
				figures[i] = medianOf(3, func() float64 { return timed(func() { call(tool, arguments) }) })
			}
			b.report(fmt.Sprintf("%d columns, %s", columns, what), strings.Repeat("%9.1f ", len(figures)), figures...)
		}
		row("describe", "describe", `{}`)
		for _, rows := range []int{1, 1000, 10_000} {
			if rows*columns > 1e6 {
				continue // past the 16 MB that the client takes in one message
			}
			row(fmt.Sprint("sample of ", rows), "sample", fmt.Sprintf(`{"limit":%d}`, rows))
			row(fmt.Sprint("query_sql of ", rows), "query_sql", fmt.Sprintf(`{"sql":"SELECT * FROM numbers LIMIT %d"}`, rows))
			if columns == 5 {
				row(fmt.Sprint("query of ", rows), "query", fmt.Sprintf(`{"measure":"total","dimensions":["c1"],"limit":%d}`, rows))
			}
		}
		if columns == 500 {
			b.widestSamples(b.serve(site, args...))
		}
	}
}

// widestSamples has a client that only counts the rows, so that the time is the server's.
func (b *bench) widestSamples(gateway *servers.Gateway) {
	endpoint := must(url.Parse(gateway.URL))
	c := newConnection(nil, endpoint)
	for _, rows := range []int{1000, 10_000} {
		sample := request{tool: "sample", arguments: fmt.Sprintf(`{"limit":%d}`, rows), marker: []byte(`\"c500\":`), times: rows}
		took := medianOf(9, func() float64 {
			return timed(func() {
				// An answer this long is its connection's last.
				c.socket = must(net.Dial("tcp", endpoint.Host))
				defer c.socket.Close()
				c.reader.Reset(c.socket)
				check(c.call(sample))
			})
		})
		b.report(fmt.Sprintf("500 columns, sample of %d, plain HTTP", rows), "%19.1f  %d MB of answer, %d MB resident", took, c.in.Len()/1e6, gateway.Resident()/1e6)
	}
}

func timed(work func()) float64 {
	started := time.Now()
	work()
	return milliseconds(time.Since(started))
}

// interfaces returns a way to call over stdio, Streamable HTTP, SSE and `sluice call`.
func (b *bench) interfaces(site servers.Sluice, args []string) (calls []func(tool, arguments string)) {
	address := b.serve(site, args...).URL
	alone := site
	alone.Dir = b.site().Dir
	for _, transport := range []mcp.Transport{
		&mcp.CommandTransport{Command: alone.Command(append([]string{"serve"}, args...)...)},
		&mcp.StreamableClientTransport{Endpoint: address},
		&mcp.SSEClientTransport{Endpoint: strings.TrimSuffix(address, "/mcp") + "/sse"},
	} {
		session := must(mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(context.Background(), transport, nil))
		b.later(session.Close)
		calls = append(calls, func(tool, arguments string) {
			if result := must(session.CallTool(context.Background(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})); result.IsError {
				check(fmt.Errorf("%s %s: %v", tool, arguments, result.Content[0]))
			}
		})
	}
	alone.Dir = b.site().Dir
	return append(calls, func(tool, arguments string) {
		check(alone.Command(append([]string{"call", args[0], tool, arguments}, args[1:]...)...).Run())
	})
}

func largeFiles(b *bench) {
	duckdb := must(sql.Open("duckdb", ""))
	b.later(duckdb.Close)
	const columns = 20
	for _, file := range []struct {
		format string
		// rows make about a gigabyte.
		rows int
	}{{"csv", 7_300_000}, {"parquet", 10_000_000}} {
		for _, rows := range []int{file.rows / 10, file.rows} {
			contract := b.numbersContract("files", "{platform: local, format: "+file.format+", location: {path: numbers."+file.format+"}}", columns)
			path := filepath.Join(filepath.Dir(contract), "numbers."+file.format)
			must(duckdb.Exec(fmt.Sprintf("COPY (%s) TO '%s'", numbersSQL(columns, rows), path)))
			gateway := b.serve(b.site(), contract, "--allow-sql", "--query-timeout-seconds", "600")
			took := func(tool, arguments string) float64 {
				return timed(func() { answer(servers.Client{URL: gateway.URL}, tool, arguments) })
			}
			later := func(tool, arguments string) float64 {
				return medianOf(3, func() float64 { return took(tool, arguments) })
			}
			b.report(fmt.Sprintf("%s, %d MB", file.format, must(os.Stat(path)).Size()/1e6), "first sample %.0f ms, then %.1f ms; a total %.0f ms, in SQL %.0f ms; %d MB resident",
				took("sample", `{}`), later("sample", `{}`), later("query", `{"measure":"total"}`), later("query_sql", `{"sql":"SELECT sum(c2) FROM numbers"}`), gateway.Resident()/1e6)
			gateway.Stop(syscall.SIGTERM)
			check(os.Remove(path))
		}
	}
}

func manyCallers(b *bench) {
	sluice := b.startReplica(b.customersInPostgres())
	tokens := b.tokens(10_000)
	for _, c := range []struct{ callers, connections int }{{1, 1}, {64, 64}, {1000, 64}, {10_000, 64}, {10_000, 1000}} {
		next := inTurn(tokens[:c.callers], c.connections)
		var rounds []outcome
		for range 4 {
			rounds = append(rounds, b.load(target{sluice.URL, sluice.Process, next}, c.connections))
		}
		b.report(fmt.Sprintf("%d callers, %d connections", c.callers, c.connections), "%s  %d MB", medians(rounds[1:]), sluice.Resident()/1e6)
	}
}
