package forwarder

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/ledger/bus"
)

const trimInterval = 2 * time.Second

// trimmer trims the stream for the process that writes the archive.
type trimmer struct {
	bus    *bus.Bus
	keep   time.Duration
	logger *slog.Logger

	through atomic.Pointer[bus.Position]
	// allowance is how many more bytes may be archived before a trim is due at once.
	allowance atomic.Int64
	due       chan struct{}
}

// archived notes that so many more bytes are in the archive, up to a position.
func (t *trimmer) archived(through bus.Position, size int) {
	t.through.Store(&through)
	if t.allowance.Add(-int64(size)) < 0 {
		select {
		case t.due <- struct{}{}:
		default:
		}
	}
}

func (t *trimmer) run(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; {
		began := time.Now()
		extent, err := t.bus.Extent(ctx)
		if err == nil {
			t.allowance.Store(int64(extent.Room / 4))
			err = t.bus.Trim(ctx, *t.through.Load(), t.keep)
		}
		// A trim syncs once for each budget in use, so with many it runs less often.
		pause := min(max(trimInterval, 10*time.Since(began)), 5*trimInterval)
		if err != nil || extent.Bytes > extent.Room {
			pause = trimInterval / 8
		}
		if failures++; err == nil {
			failures = 0
		} else if failures == stuckAfter && ctx.Err() == nil {
			t.logger.Warn("the audit stream could not be trimmed", "error", err)
		}
		sleep(ctx, pause, t.due)
	}
}
