package main

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/integration/servers"
)

// recordBytes is the size of a sample's record.
const recordBytes = 1400

// loneCall times one connection, beside the peer and beside the least that any gateway with a synced record could take.
func (b *bench) loneCall(sluice *replica, peer toolbox, postgres *servers.Postgres) {
	next := sampling(sluice.tokens, 10)
	port := must(servers.FreePort())
	cmd := exec.Command(must(os.Executable()), "-floor", servers.Address(port), postgres.DSN(), sluice.natsURL)
	bare := must(servers.Start(cmd, filepath.Join(b.dir, "floor.log"), servers.Listening(port)))
	b.later(func() error { bare.Stop(syscall.SIGKILL); return nil })

	all := b.alternate(1, peer.sampling(10), target{sluice.URL, sluice.Process, next}, target{"http://" + servers.Address(port) + "/mcp", bare, next})
	theirs, ours, floor, sync := all[0], all[1], all[2], b.diskSync()
	sluice.answers += ours.calls
	b.report("10 rows, one connection, Toolbox", "%s", theirs)
	b.report("10 rows, one connection, Sluice", "%s", ours)
	b.report("10 rows, one connection, the floor", "%s", floor)
	b.report("  ratios", "%.2f of Toolbox's median plus one disk sync of %.2f ms (at most 1); the floor's is %.2f",
		ours.p50/(theirs.p50+sync), sync, floor.p50/(theirs.p50+sync))
}

// diskSync is the median in milliseconds.
func (b *bench) diskSync() float64 {
	file := must(os.Create(filepath.Join(b.dir, "sync")))
	defer file.Close()
	return medianOf(2001, func() float64 {
		return timed(func() {
			must(file.Write(make([]byte, recordBytes)))
			check(file.Sync())
		})
	})
}

// serveFloor governs nothing and decodes nothing. It answers each request with one
// tenant's rows, after a prepared SELECT and a synced write to JetStream. It never returns.
func serveFloor(address, dsn, natsURL string) {
	ctx := context.Background()
	db, js := must(pgconn.Connect(ctx, dsn)), must(jetstream.New(must(nats.Connect(natsURL))))
	must(db.Prepare(ctx, "sample", "SELECT "+allColumns+" FROM customers WHERE tenant_id = $1 LIMIT 10", nil))
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "floor"}))
	listener, record, tenant := must(net.Listen("tcp", address)), make([]byte, recordBytes), [][]byte{[]byte("tenant-0")}
	var body []byte
	for {
		c := newConnection(must(listener.Accept()), &url.URL{})
		for c.read() == nil {
			body = body[:0]
			rows := db.ExecPrepared(ctx, "sample", tenant, nil, nil)
			for rows.NextRow() {
				for _, value := range rows.Values() {
					body = append(append(append(body, `\"`...), value...), `\",`...)
				}
			}
			must(rows.Close())
			must(js.Publish(ctx, "floor", record))
			must(fmt.Fprintf(c.socket, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
		}
		check(c.socket.Close())
	}
}
