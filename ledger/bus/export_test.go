package bus

import (
	"context"
	"log/slog"

	"github.com/nats-io/nats.go"
)

// StartUnsyncedServer is for a test that needs many messages.
func StartUnsyncedServer(dir string) (*Server, error) {
	return startServer(dir, false, slog.New(slog.DiscardHandler))
}

// Folded returns the sequence of the stored checkpoint, 0 if it cannot be read.
func (b *Bus) Folded(ctx context.Context) uint64 {
	var stored checkpoint
	_, _ = b.load(ctx, b.totals, checkpointSubject, &stored)
	return stored.Through.Seq
}

// SetPullLimits makes a small backlog behave as a large one does.
func (b *Bus) SetPullLimits(messages, bytes int) { b.pull = pullLimits{messages, bytes} }

// Conn is for a test that acts as another user of the server.
func (b *Bus) Conn() *nats.Conn { return b.conn }
