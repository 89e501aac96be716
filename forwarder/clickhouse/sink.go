package clickhouse

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice/sluice/ledger/bus"
)

const (
	// Linger is how long a route should let records gather between writes, since
	// each insert makes a part that the server must merge.
	Linger = 500 * time.Millisecond

	writeTimeout = 2 * time.Minute
)

// insertSettings override the DSN's and the user's.
var insertSettings = ch.Settings{
	// A write is acknowledged upstream, so it must not be left in the server's memory.
	"async_insert": 0,
	// Records of any mix of months must go in.
	"max_partitions_per_insert_block": 0,
}

// Config configures New.
type Config struct {
	// DSN is clickhouse-go's. The database that it names must exist.
	DSN    string
	Logger *slog.Logger
}

// Sink writes the ledger to sluice_records. It sends a repeated record again
// and leaves it to the table and its views to count it once: insert tokens
// cannot, since a redelivery groups records differently.
type Sink struct {
	server
	logger *slog.Logger
}

// New checks the DSN. It connects and migrates at the first write.
func New(cfg Config) (*Sink, error) {
	s, err := open(cfg.DSN)
	if err != nil {
		return nil, err
	}
	return &Sink{server: s, logger: cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))}, nil
}

// Write stores every line, also one that is no record.
func (s *Sink) Write(ctx context.Context, messages []bus.Message) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	// Asking each time notices a newer forwarder's migration, and a database that was made again.
	changed, err := s.migrate(ctx)
	if err != nil {
		return s.private(err)
	}
	if changed {
		s.logger.Info("the ClickHouse schema was brought up to date", "version", len(migrations))
	}
	return s.private(s.insert(ctx, messages))
}

func (s *Sink) insert(ctx context.Context, messages []bus.Message) error {
	batch, err := s.conn.PrepareBatch(ch.Context(ctx, ch.WithSettings(insertSettings)), "INSERT INTO sluice_records ("+columns+")")
	if err != nil {
		return err
	}
	defer batch.Close()
	var r row
	for _, m := range messages {
		for line := range bytes.Lines(m.Lines) {
			r = newRow(bytes.TrimSuffix(line, []byte("\n")))
			if err := batch.AppendStruct(&r); err != nil {
				return err
			}
		}
	}
	return batch.Send()
}
