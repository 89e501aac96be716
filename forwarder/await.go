package forwarder

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/ledger/bus"
)

// patience is how long Await waits for a sink that makes no progress.
const patience = 10 * time.Second

// Await returns once the named sink has everything that was acknowledged before
// the call, whichever process delivers to it. It waits through a loss of the
// connection, and gives up after ten seconds without progress.
func Await(ctx context.Context, b *bus.Bus, sink string) error {
	return await(ctx, b, sink, func() *error { return nil })
}

// await also gives up as soon as stuck returns an error.
func await(ctx context.Context, b *bus.Bus, sink string, stuck func() *error) error {
	var target *bus.Extent
	check := func() (delivered uint64, err error) {
		if target == nil {
			extent, err := b.Extent(ctx)
			if err != nil {
				return 0, err
			}
			target = &extent
		}
		return b.Delivered(ctx, sink)
	}
	var best uint64
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(pause+time.Millisecond, 20*time.Millisecond) {
		delivered, err := check()
		switch failure := stuck(); {
		case err == nil && delivered >= target.Last:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case failure != nil:
			return fmt.Errorf("sink %s lacks records, which wait in the stream: %w", sink, *failure)
		case delivered > best:
			best, deadline = delivered, time.Now().Add(patience)
		case time.Now().After(deadline):
			return errors.Join(fmt.Errorf("sink %s lacks records, which wait in the stream: it took none in %s", sink, patience), err)
		}
		sleep(ctx, pause, nil)
	}
}
