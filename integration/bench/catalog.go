package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/sluice/sluice/integration/servers"
)

const products, exposesOfProduct, columnsOfExpose = 1000, 10, 12

// vocabulary is small, so that most exposes match most searches.
var vocabulary = strings.Fields(`account address agent amount asset balance batch branch budget campaign carrier channel claim contact
	contract cost country credit currency customer delivery deposit device discount employee event expense fee forecast invoice
	item lead ledger limit loan margin market member order partner payment plan policy price product profit quote rate refund
	region return revenue risk route sale score segment session shipment status stock store supplier tax ticket vendor visit`)

func largeCatalog(b *bench) {
	b.customersFile()
	contract := b.customersContract(csvBinding)
	for _, catalog := range []string{"one", "many"} {
		for _, path := range []string{contract, filepath.Join(b.dir, "customers.csv")} {
			b.write(filepath.Join(catalog, filepath.Base(path)), string(must(os.ReadFile(path))))
		}
	}
	for p := range products {
		b.write(fmt.Sprintf("many/%d.fluid.yaml", p), madeUpProduct(p))
	}
	site, tokens := b.governed()
	one := b.serve(site, filepath.Join(b.dir, "one"))

	site.Dir = b.site().Dir
	started := time.Now()
	many := b.serve(site, filepath.Join(b.dir, "many"))
	client := servers.Client{URL: many.URL, Token: tokens[0]}
	answer(client, "describe", `{"expose":"customers"}`)
	b.report(fmt.Sprintf("start to the first answer, %d exposes", products*exposesOfProduct+1), "%.1f s (target: under 5); %.1f s of CPU", time.Since(started).Seconds(), many.CPU().Seconds())
	answer(client, "find_data", `{"query":"customer credit limits"}`)
	b.report("start to the first search", "%.1f s", time.Since(started).Seconds())

	random := rand.New(rand.NewPCG(1, 1))
	latency := func(tool string, arguments func() string) string {
		const calls = 101
		cpu := many.CPU()
		took := medianOf(calls, func() float64 {
			sent := time.Now()
			must(client.Call(context.Background(), tool, arguments()))
			return milliseconds(time.Since(sent))
		})
		return fmt.Sprintf("%.1f ms; %.1f ms of CPU", took, milliseconds(many.CPU()-cpu)/calls)
	}
	b.report("find_data, six words", "%s (target: under 20)", latency("find_data", func() string { return `{"query":"` + phrase(random, 6, " ") + `"}` }))
	b.report("find_data, browsing", "%s", latency("find_data", func() string { return `{}` }))
	b.report("the refusal of a misspelt expose", "%s", latency("describe", func() string { return `{"expose":"` + phrase(random, 2, "_") + `_1x"}` }))
	peak := func(g *servers.Gateway) uint64 { return must(must(procfs.NewProc(g.PID())).NewStatus()).VmHWM / 1e6 }
	b.report("peak memory so far", "%d MB (target: under 500)", peak(many))

	markers := tenantMarkers()
	sample := func(connection, _ int) request {
		return request{token: tokens[connection], tool: "sample", arguments: `{"expose":"customers"}`, marker: markers[connection], times: 10}
	}
	cost := func(g *servers.Gateway) float64 { return 1 / b.load(target{g.URL, g.Process, sample}, 16).perCPUSecond }
	cost(one) // each loads its file
	cost(many)
	b.report("a call's CPU time, to that with one expose", "%.2f", medianOf(3, func() float64 { return cost(many) / cost(one) }))
	b.report("peak memory, with a 6 MB file loaded and read", "%d MB; %d MB with one expose", peak(many), peak(one))

	b.askQuestions(filepath.Join("..", "shared", "fluid", "contracts"))
}

// answer makes a call that must not be refused.
func answer(client servers.Client, tool, arguments string) string {
	reply := must(client.Call(context.Background(), tool, arguments))
	if reply.IsError {
		check(fmt.Errorf("%s %s: %s", tool, arguments, reply.Text))
	}
	return reply.Text
}

func phrase(random *rand.Rand, words int, between string) string {
	picked := make([]string, words)
	for i := range picked {
		picked[i] = vocabulary[random.IntN(len(vocabulary))]
	}
	return strings.Join(picked, between)
}

// madeUpProduct has described columns and a metric on every expose, and a restricted column on one.
func madeUpProduct(n int) string {
	random := rand.New(rand.NewPCG(uint64(n), 0))
	var out strings.Builder
	fmt.Fprintf(&out, "fluidVersion: \"0.7.6\"\nkind: DataProduct\nid: bench.product_%d\nname: %s\ndomain: %s\ndescription: %s\nexposes:\n",
		n, phrase(random, 3, " "), vocabulary[n%20], phrase(random, 12, " "))
	for e := range exposesOfProduct {
		fmt.Fprintf(&out, "- exposeId: %s_%d\n  kind: table\n  title: %s\n  description: %s\n  binding: {platform: local, format: csv, location: {path: %d-%d.csv}}\n",
			phrase(random, 2, "_"), n*exposesOfProduct+e, phrase(random, 3, " "), phrase(random, 12, " "), n, e)
		out.WriteString("  contract:\n    schema:\n    - {name: id, type: bigint}\n    - {name: total, type: bigint}\n")
		for c := 2; c < columnsOfExpose; c++ {
			fmt.Fprintf(&out, "    - {name: %s_%d, type: text, description: %s}\n", phrase(random, 2, "_"), c, phrase(random, 5, " "))
		}
		fmt.Fprintf(&out, "  semantics:\n    entities: [{name: row, type: primary, expr: id}]\n    measures: [{name: summed, agg: sum, expr: total}]\n    metrics: [{name: %s, type: simple, measure: summed}]\n",
			phrase(random, 2, "_"))
		if e == 0 {
			out.WriteString("  policy: {authz: {columnRestrictions: [{principal: \"group:interns\", columns: [total], access: deny}]}}\n")
		}
	}
	return out.String()
}
