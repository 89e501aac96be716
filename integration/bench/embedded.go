package main

import (
	"fmt"
	"syscall"
)

const connections = 64

func embeddedThroughput(b *bench) {
	b.customersFile()
	environment := b.customersInPostgres().Env()
	for _, engine := range []struct{ name, binding string }{{"Postgres", postgresBinding}, {"a CSV file", csvBinding}} {
		site, tokens := b.governed(environment)
		gateway := b.serve(site, b.customersContract(engine.binding))
		total := func(connection, _ int) request {
			return request{token: tokens[connection], tool: "query", arguments: `{"measure":"total","dimensions":["country"]}`, marker: []byte(`\"total\":\"`), times: 3}
		}
		b.load(target{gateway.URL, gateway.Process, total}, connections) // to warm up
		for _, call := range []struct {
			name        string
			next        func(int, int) request
			connections int
		}{
			{"sample of 10", sampling(tokens, 10), 1}, {"sample of 10", sampling(tokens, 10), connections},
			{"sample of 100", sampling(tokens, 100), connections}, {"query", total, connections},
		} {
			var rounds []outcome
			for range 3 {
				rounds = append(rounds, b.load(target{gateway.URL, gateway.Process, call.next}, call.connections))
			}
			b.report(fmt.Sprintf("%s, %s, %d at once", engine.name, call.name, call.connections), "%s", medians(rounds))
		}
		gateway.Stop(syscall.SIGTERM)
	}
}
