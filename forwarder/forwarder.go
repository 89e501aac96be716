// Package forwarder delivers the ledger to sinks, each at its own pace, and
// trims from the stream what has been delivered.
package forwarder

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/ledger/bus"
)

const (
	// linger lets messages gather between writes, so that a sink's syncs do not
	// compete with the stream's, which calls wait for.
	linger = 50 * time.Millisecond
	// A write of this many bytes or messages shows a backlog, and no linger follows it.
	backlogBytes    = 4 << 20
	backlogMessages = 2000

	trimInterval = 2 * time.Second
)

// Sink is a destination of the ledger. One goroutine uses it at a time.
type Sink interface {
	// Write returns nil once the messages are safe with the sink. They come in
	// the stream's order, and come again after an error or a crash. A batch may
	// also be in the stream twice; its records' writer and seq tell.
	Write(ctx context.Context, messages []bus.Message) error
	Close() error
}

// Route is a sink under the name of its durable consumer.
type Route struct {
	Name string
	Sink Sink
	// Grace is how many bytes of archived messages the stream keeps for a sink
	// that is not the archive. One that falls further behind misses them.
	Grace uint64
}

type route struct {
	Route
	// stuck is the last error, once there have been stuckAfter in a row.
	stuck atomic.Pointer[error]
}

const stuckAfter = 3

// Forwarder runs a delivery loop for each of its routes.
type Forwarder struct {
	bus *bus.Bus
	// routes begins with the archive.
	routes []*route
	logger *slog.Logger

	hurry   chan struct{}
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Start begins delivering, and owns the sinks from then on. Nothing is trimmed
// before the archive has it; the other sinks are waited for within their grace.
func Start(b *bus.Bus, logger *slog.Logger, archive Route, others ...Route) *Forwarder {
	ctx, stop := context.WithCancel(context.Background())
	f := &Forwarder{bus: b, logger: logger, hurry: make(chan struct{}), stop: stop}
	for _, given := range append([]Route{archive}, others...) {
		r := &route{Route: given}
		f.routes = append(f.routes, r)
		f.workers.Go(func() { f.keepDelivering(ctx, r) })
	}
	f.workers.Go(func() { f.keepTrimming(ctx) })
	return f
}

func (f *Forwarder) keepDelivering(ctx context.Context, r *route) {
	failures := 0
	for {
		err := f.deliver(ctx, r.Route, func() {
			if failures = 0; r.stuck.Swap(nil) != nil {
				f.logger.Info("a sink takes records again", "sink", r.Name)
			}
		})
		if ctx.Err() != nil {
			return
		}
		if failures++; failures >= stuckAfter && r.stuck.Swap(&err) == nil {
			f.logger.Error("records are not reaching a sink, and will be sent again", "sink", r.Name, "error", err)
		}
		sleep(ctx, 10*time.Millisecond<<min(failures, 8), nil)
	}
}

// deliver runs until something fails, and calls delivered after each write.
func (f *Forwarder) deliver(ctx context.Context, route Route, delivered func()) error {
	sub, err := f.bus.Subscribe(ctx, route.Name)
	if err != nil {
		return err
	}
	defer sub.Close()
	for {
		messages, err := sub.Next(ctx)
		if err != nil {
			return err
		}
		if len(messages) == 0 {
			continue
		}
		if err := route.Sink.Write(ctx, messages); err != nil {
			return err
		}
		if err := sub.Ack(ctx, messages[len(messages)-1]); err != nil {
			return err
		}
		delivered()
		size := 0
		for _, m := range messages {
			size += len(m.Lines)
		}
		if size < backlogBytes && len(messages) < backlogMessages {
			sleep(ctx, linger, f.hurry)
		}
	}
}

func sleep(ctx context.Context, d time.Duration, interrupt <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-interrupt:
	case <-ctx.Done():
	}
}

func (f *Forwarder) keepTrimming(ctx context.Context) {
	failing := false
	for pause := trimInterval; ; {
		if sleep(ctx, pause, nil); ctx.Err() != nil {
			return
		}
		began := time.Now()
		err := f.trim(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			f.logger.Warn("the audit stream could not be trimmed", "error", err)
		}
		failing = err != nil
		// A trim syncs once for each budget in use, so with many it runs less often.
		pause = min(max(trimInterval, 10*time.Since(began)), 15*trimInterval)
	}
}

func (f *Forwarder) trim(ctx context.Context) error {
	extent, err := f.bus.Extent(ctx)
	if err != nil {
		return err
	}
	archived, err := f.bus.Delivered(ctx, f.routes[0].Name)
	if err != nil {
		return err
	}
	through := archived
	for _, route := range f.routes[1:] {
		delivered, err := f.bus.Delivered(ctx, route.Name)
		if err != nil {
			return err
		}
		if delivered >= archived {
			continue
		}
		// The sink's backlog is estimated from the mean size of a message.
		if mean := extent.Bytes / max(1, extent.Last+1-extent.First); (archived-delivered)*mean < route.Grace {
			through = min(through, delivered)
			continue
		}
		f.logger.Error("a sink is too far behind and misses records, which the archive has",
			"sink", route.Name, "from", delivered+1, "to", archived)
	}
	return f.bus.Trim(ctx, through)
}

// Close delivers what the stream holds, trims it and closes the sinks. It does
// not wait for a sink that keeps failing, whose records stay in the stream. That
// is an error only for the archive; the others have been logged.
func (f *Forwarder) Close() error {
	ctx := context.Background()
	close(f.hurry)
	var errs []error
	for i, r := range f.routes {
		err := await(ctx, f.bus, r.Name, r.stuck.Load)
		if i == 0 || r.stuck.Load() == nil {
			errs = append(errs, err)
		}
	}
	f.stop()
	f.workers.Wait()
	errs = append(errs, f.trim(ctx))
	for _, r := range f.routes {
		errs = append(errs, r.Sink.Close())
	}
	return errors.Join(errs...)
}
