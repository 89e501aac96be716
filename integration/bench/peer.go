package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/forwarder/archive"
	"github.com/sluice/sluice/integration/servers"
)

// replica is Sluice as users deploy it: on Redis and NATS, with the forwarder running.
type replica struct {
	*servers.Gateway
	tokens      []string
	redis, nats *servers.Process
	forwarder   *servers.Process
	natsURL     string
	archive     string
	// answers counts every call that was answered, for the records to be counted against.
	answers int
}

func (b *bench) startReplica(postgres *servers.Postgres) *replica {
	nats := must(servers.StartNATS(1))
	b.later(nats.Close)
	redis := must(servers.StartRedis())
	b.later(redis.Close)
	site, tokens := b.governed(postgres.Env(), map[string]string{
		"SLUICE_NATS": nats.URL(), "SLUICE_REDIS": redis.URL(), "SLUICE_REDIS_PASSWORD": servers.RedisPassword, "SLUICE_SECRET": strings.Repeat("s", 32),
	})
	r := &replica{tokens: tokens, redis: redis.Process(), nats: nats.Node(0).Process, natsURL: nats.URL(), archive: filepath.Join(b.dir, "audit")}
	r.Gateway = b.serve(site, b.customersContract(postgresBinding), "--allow-sql")
	config := b.write("forward.yaml", "sinks: [{name: archive, type: disk, dir: ./audit}]")
	r.forwarder = must(servers.Start(site.Command("forward", "--config", config), config+".log", func() error {
		_, err := os.Stat(r.archive)
		return err
	}))
	b.later(func() error { r.forwarder.Stop(syscall.SIGKILL); return nil })
	return r
}

// freeSQL asks for ten rows of a tenant, by literals that differ on each call.
func freeSQL(statement func(tenant, from int) string, token func(tenant int) string) func(connection, n int) request {
	markers := tenantMarkers()
	return func(connection, n int) request {
		from := 1 + (n*connections+connection)*7919%(customers-1000)
		return request{token: token(connection), tool: "query_sql", arguments: `{"sql":"` + statement(connection, from) + `"}`, marker: markers[connection], times: 10}
	}
}

func (r *replica) freeSQL() func(connection, n int) request {
	return freeSQL(func(_, from int) string {
		return fmt.Sprintf("SELECT * FROM customers WHERE id BETWEEN %d AND %d", from, from+999)
	}, func(tenant int) string { return r.tokens[tenant] })
}

func sideBySide(b *bench) {
	readAfresh(b.program, toolboxPath())
	postgres := b.customersInPostgres()
	peer, sluice := b.bestToolbox(postgres), b.startReplica(postgres)

	for _, c := range []struct {
		rows      int
		cpuTarget float64
	}{{10, 3}, {100, 5}} {
		ours, theirs := b.compare(sluice, fmt.Sprintf("%d rows", c.rows), sampling(sluice.tokens, c.rows), peer.sampling(c.rows))
		b.report("  ratios", "calls/s %.2f (target 2), p99 %.2f (at most 1), calls per CPU-second %.2f (target %.0f)",
			ours.perSecond/theirs.perSecond, ours.p99/theirs.p99, ours.perCPUSecond/theirs.perCPUSecond, c.cpuTarget)
	}
	b.report("resident memory after that load", "%d MB against %d MB: %.2f (at most 1)", sluice.Resident()>>20, peer.Resident()>>20, float64(sluice.Resident())/float64(peer.Resident()))
	b.report("  without the program's own pages", "%d MB against %d MB", sluice.Private()>>20, peer.Private()>>20)

	ours, theirs := b.compare(sluice, "free SQL", sluice.freeSQL(), target{peer.url, peer.Process, freeSQL(func(tenant, from int) string {
		return fmt.Sprintf("SELECT %s FROM customers WHERE tenant_id = 'tenant-%d' AND id BETWEEN %d AND %d", allColumns, tenant, from, from+999)
	}, func(int) string { return "" })})
	b.report("  ratio", "calls/s %.2f (target 1.5)", ours.perSecond/theirs.perSecond)

	ours, theirs = b.compare(sluice, "10 rows, 10,000 callers", inTurn(b.tokens(10_000), connections), peer.sampling(10))
	b.report("  ratios", "calls/s %.2f, calls per CPU-second %.2f", ours.perSecond/theirs.perSecond, ours.perCPUSecond/theirs.perCPUSecond)

	b.loneCall(sluice, peer, postgres)
	b.reportTokens(sluice)
	b.countRecords(sluice)
}

// readAfresh drops programs from the system's cache. A file that has just been written is cached in
// large pieces, which count as resident as soon as a byte of them is used.
func readAfresh(programs ...string) {
	for _, program := range programs {
		check(exec.Command("sync", program).Run())
		check(exec.Command("dd", "if="+program, "iflag=nocache", "count=0").Run())
	}
}

// compare has the two servers take turns under load.
func (b *bench) compare(sluice *replica, what string, next func(int, int) request, peer target) (ours, theirs outcome) {
	redis, nats, forwarder := sluice.redis.CPU(), sluice.nats.CPU(), sluice.forwarder.CPU()
	both := b.alternate(connections, target{sluice.URL, sluice.Process, next}, peer)
	ours, theirs = both[0], both[1]
	sluice.answers += ours.calls
	perCall := func(p *servers.Process, since time.Duration) float64 {
		return float64((p.CPU() - since).Microseconds()) / float64(ours.calls)
	}
	b.report(what+", Toolbox", "%s", theirs)
	b.report(what+", Sluice", "%s", ours)
	b.report("  CPU a call in the rest of the fleet", "Redis %.1f µs, NATS %.1f µs, forwarder %.1f µs",
		perCall(sluice.redis, redis), perCall(sluice.nats, nats), perCall(sluice.forwarder, forwarder))
	return ours, theirs
}

func (b *bench) reportTokens(sluice *replica) {
	answer := func(arguments string) string {
		sluice.answers++
		return must(servers.Client{URL: sluice.URL, Token: sluice.tokens[0]}.Call(context.Background(), "sample", arguments)).Text
	}
	objects, arrays := answer(`{"limit":100}`), answer(`{"limit":100,"format":"arrays"}`)
	var indented bytes.Buffer
	check(json.Indent(&indented, []byte(objects), "", "  "))
	b.report("tokens of 100 rows, against FLUID's JSON", "%.2f (target 0.75); as arrays %.2f (target 0.5)",
		float64(len(objects))/float64(indented.Len()), float64(len(arrays))/float64(indented.Len()))
}

func (b *bench) countRecords(sluice *replica) {
	sluice.Stop(syscall.SIGTERM)
	sluice.forwarder.Stop(syscall.SIGTERM)
	records := 0
	for line, err := range archive.Lines(sluice.archive) {
		check(err)
		if bytes.Contains(line, []byte(`"decision":"allow"`)) {
			records++
		}
	}
	b.report("records in the archive", "%d, for %d answers", records, sluice.answers)
	if records != sluice.answers {
		check(fmt.Errorf("the archive has %d records for %d answers", records, sluice.answers))
	}
}
