package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/integration/servers"
)

// A lone call's parts, each with no gateway in the way. All are medians in milliseconds.

const (
	recordBytes = 1200
	loneRuns    = 2001
)

func (b *bench) diskSync() float64 {
	file := must(os.Create(filepath.Join(b.dir, "sync")))
	defer file.Close()
	return medianOf(loneRuns, func() float64 {
		return timed(func() {
			must(file.Write(make([]byte, recordBytes)))
			check(file.Sync())
		})
	})
}

func streamWrite(url string) float64 {
	conn, ctx := must(nats.Connect(url)), context.Background()
	defer conn.Close()
	js := must(jetstream.New(conn))
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "floor"}))
	return medianOf(loneRuns, func() float64 {
		return timed(func() { must(js.Publish(ctx, "floor", make([]byte, recordBytes))) })
	})
}

func bareSelect(postgres *servers.Postgres) float64 {
	ctx := context.Background()
	conn := must(pgconn.Connect(ctx, postgres.DSN()))
	defer conn.Close(ctx)
	must(conn.Prepare(ctx, "sample", "SELECT "+allColumns+" FROM customers WHERE tenant_id = $1 LIMIT 10", nil))
	return medianOf(loneRuns, func() float64 {
		return timed(func() { check(conn.ExecPrepared(ctx, "sample", [][]byte{[]byte("tenant-0")}, nil, nil).Read().Err) })
	})
}
