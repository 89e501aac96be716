package forwarder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/ledger/bus"
)

const (
	// patience is how long a wait goes on for a sink that makes no progress.
	patience = 10 * time.Second
	// drainLimit is how long an exit waits for any sink but a sole archive.
	drainLimit = 5 * time.Second
)

// Archived returns once the archive has everything that was acknowledged before
// the call, whichever process writes it. It waits through a loss of the
// connection, and gives up after ten seconds without progress.
func Archived(ctx context.Context, b *bus.Bus) error {
	if err := await(ctx, b, archiveKey, func() *error { return nil }); err != nil {
		return fmt.Errorf("the archive lacks records, which wait in the stream: %w", err)
	}
	return nil
}

// Drain gives the routes some seconds to take what the stream holds, but does
// not wait for one that keeps failing. It reports whether all have everything.
// It is the first step of Close.
func (f *Forwarder) Drain() bool {
	return !slices.ContainsFunc(f.drain(), func(err error) bool { return err != nil })
}

func (f *Forwarder) awaitAll() []error {
	close(f.hurry)
	limited, cancel := context.WithTimeoutCause(context.Background(), drainLimit, errors.New("it was still behind at exit"))
	defer cancel()
	errs := make([]error, len(f.routes))
	var waits sync.WaitGroup
	for i, r := range f.routes {
		ctx := limited
		if r.archive != nil && f.sole {
			ctx = context.Background()
		}
		waits.Go(func() { errs[i] = await(ctx, f.bus, r.key, r.stuck.Load) })
	}
	waits.Wait()
	return errs
}

// await also gives up as soon as stuck returns an error.
func await(ctx context.Context, b *bus.Bus, key string, stuck func() *error) error {
	var (
		sinks  *bus.Sinks
		target bus.Extent
		best   bus.Progress
	)
	check := func() (p bus.Progress, err error) {
		if sinks == nil {
			if target, err = b.Extent(ctx); err != nil {
				return best, err
			}
			if sinks, err = b.Sinks(ctx); err != nil {
				return best, err
			}
		}
		p, _, err = sinks.Progress(ctx, key)
		return p, err
	}
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(pause+time.Millisecond, 20*time.Millisecond) {
		p, err := check()
		switch failure := stuck(); {
		case err == nil && (target.Bytes == 0 || p.Through.Covers(bus.Position{Seq: target.Last, Time: target.LastTime})):
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case failure != nil:
			return *failure
		case err == nil && p.Through.Seq != best.Through.Seq:
			best, deadline = p, time.Now().Add(patience)
		case time.Now().After(deadline):
			return errors.Join(fmt.Errorf("it took none in %s", patience), err)
		}
		sleep(ctx, pause, nil)
	}
}
