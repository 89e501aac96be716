// Package forwarder delivers the ledger to sinks, each at its own pace, and
// trims from the stream what the archive has.
//
// A sink's progress is kept in NATS under a lease, so that of several processes
// one delivers to it. A sink that finds its next message trimmed reads the archive.
package forwarder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/forwarder/archive"
	"github.com/sluice/sluice/ledger/bus"
)

const (
	// archiveKey is no route's name, so that a stream has one archive whatever it is called.
	archiveKey = "~archive"

	standbyPoll = 500 * time.Millisecond
	// startPatience outlasts the election of a stream's leader.
	startPatience = 20 * time.Second
)

// Config configures Start.
type Config struct {
	Bus    *bus.Bus
	Logger *slog.Logger
	// ArchiveDir is where sinks catch up from.
	ArchiveDir string
	// Archive is nil in a process that leaves writing it to another.
	Archive *Archive
	Routes  []Route
}

// Archive says how the archive is written and the stream trimmed.
type Archive struct {
	Name      string
	Retention time.Duration
	// Keep is how long archived messages stay in the stream while there is room.
	Keep time.Duration
	// Sole is for a stream that can have no other archive, as in embedded mode. The
	// directory is the archive whatever it holds, and Close leaves the stream empty.
	Sole bool
}

type route struct {
	courier
	key string
	// archive is set on the archive's route.
	archive *archive.Sink
	active  atomic.Bool
}

// Forwarder runs a delivery loop for each of its routes.
type Forwarder struct {
	bus        *bus.Bus
	sinks      *bus.Sinks
	logger     *slog.Logger
	archiveDir string
	sole       bool
	// routes begins with the archive, if it is written here.
	routes  []*route
	trimmer *trimmer

	hurry   chan struct{}
	drain   func() []error
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Start begins delivering, and owns the routes even if it fails. Every record
// stored after it has returned reaches them. The context bounds only the start.
func Start(ctx context.Context, cfg Config) (*Forwarder, error) {
	f := &Forwarder{bus: cfg.Bus, logger: cfg.Logger, archiveDir: cfg.ArchiveDir, hurry: make(chan struct{})}
	f.drain = sync.OnceValue(f.awaitAll)
	var err error
	if a := cfg.Archive; a != nil {
		var sink *archive.Sink
		if sink, err = archive.New(archive.Config{Dir: cfg.ArchiveDir, Retention: a.Retention, Logger: cfg.Logger}); err == nil {
			f.add(archiveKey, Route{Name: a.Name, Sink: sink}).archive = sink
			f.sole, f.trimmer = a.Sole, &trimmer{bus: cfg.Bus, keep: a.Keep, logger: cfg.Logger, due: make(chan struct{}, 1)}
		}
	}
	for _, r := range cfg.Routes {
		if r.Variant == "" {
			f.add(r.Name, r)
		} else {
			f.add(r.Name+"."+r.Variant, r)
		}
	}
	if err == nil {
		err = f.register(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, f.closeRoutes())
	}
	life, stop := context.WithCancel(context.Background())
	f.stop = stop
	for _, r := range f.routes {
		f.workers.Go(func() { f.standBy(life, r) })
	}
	return f, nil
}

func (f *Forwarder) add(key string, given Route) *route {
	r := &route{key: key, courier: courier{Route: given, logger: f.logger, bury: f.bus.DeadLetters(given.Name).Add}}
	f.routes = append(f.routes, r)
	return r
}

// register gives new sinks their start, before the archive moves on.
func (f *Forwarder) register(ctx context.Context) (err error) {
	for deadline := time.Now().Add(startPatience); ; sleep(ctx, standbyPoll/5, nil) {
		f.sinks, err = f.bus.Sinks(ctx)
		for i := 0; i < len(f.routes) && err == nil; i++ {
			err = f.registerRoute(ctx, f.routes[i])
		}
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (f *Forwarder) registerRoute(ctx context.Context, r *route) error {
	start, found, err := f.sinks.Progress(ctx, r.key)
	switch {
	case err != nil || found:
		return err
	case r.archive != nil:
		start.Place, err = r.archive.End(ctx)
	case !r.FromStart:
		if start, found, err = f.sinks.Progress(ctx, r.Name+".*"); err == nil && !found {
			start, _, err = f.sinks.Progress(ctx, archiveKey)
		}
	}
	if err != nil {
		return err
	}
	start.At = time.Now()
	return f.sinks.Add(ctx, r.key, start)
}

// standBy delivers to a route whenever no other process does.
func (f *Forwarder) standBy(ctx context.Context, r *route) {
	for announced := false; ctx.Err() == nil; {
		err := f.takeOver(ctx, r)
		switch {
		case errors.Is(err, archive.ErrOther) && f.sole && r.archive != nil:
			if err := adopt(ctx, f.sinks, r.archive); err != nil {
				r.fail(ctx, err)
			}
		case errors.Is(err, archive.ErrOther):
			if !announced {
				f.logger.Warn("standing by for a forwarder that has the archive; if that has moved or is lost, run `sluice forward --adopt-archive`", "sink", r.Name, "cause", err)
			}
			announced = true
			sleep(ctx, 4*standbyPoll, nil) // so that the other is first
		case err == nil || errors.Is(err, bus.ErrLeaseLost):
			r.failures = 0
			r.stuck.Store(nil)
			sleep(ctx, standbyPoll, nil)
		default:
			r.fail(ctx, err)
		}
	}
}

// takeOver returns nil at once if another process holds the lease.
func (f *Forwarder) takeOver(ctx context.Context, r *route) error {
	if r.archive != nil {
		if p, _, err := f.sinks.Progress(ctx, archiveKey); err != nil {
			return err
		} else if err := archive.Holds(f.archiveDir, p.Place); err != nil {
			return err
		}
	}
	lease, progress, err := f.sinks.Take(ctx, r.key)
	if lease == nil {
		return err
	}
	defer lease.Release()
	r.active.Store(true)
	defer r.active.Store(false)
	var trimming sync.WaitGroup
	defer trimming.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if r.archive != nil {
		f.trimmer.archived(progress.Through, 0)
		trimming.Go(func() { f.trimmer.run(ctx) })
	}
	return (&term{Forwarder: f, route: r, lease: lease, progress: progress, committed: progress}).run(ctx)
}

// Adopt makes a directory the stream's archive, in place of any other. It then
// gets all that the stream holds and it lacks.
func Adopt(ctx context.Context, b *bus.Bus, dir string) error {
	sinks, err := b.Sinks(ctx)
	if err != nil {
		return err
	}
	sink, err := archive.New(archive.Config{Dir: dir})
	if err != nil {
		return err
	}
	return errors.Join(adopt(ctx, sinks, sink), sink.Close())
}

func adopt(ctx context.Context, sinks *bus.Sinks, sink *archive.Sink) error {
	end, err := sink.Renew(ctx)
	if err != nil {
		return err
	}
	return sinks.Reset(ctx, archiveKey, bus.Progress{Place: end, At: time.Now()})
}

// Close drains, stops and closes the routes. What a sink still lacks is logged
// and waits for the next process. That is an error only for a sole archive.
func (f *Forwarder) Close() error {
	var errs []error
	for i, err := range f.drain() {
		if r := f.routes[i]; err != nil && r.archive != nil && f.sole {
			errs = append(errs, fmt.Errorf("the archive lacks records, which wait in the stream: %w", err))
		} else if err != nil {
			f.logger.Warn("a sink lacks records, which it gets when a process with that sink runs", "sink", r.Name, "error", err)
		}
	}
	f.stop()
	f.workers.Wait()
	if f.sole {
		p, _, err := f.sinks.Progress(context.Background(), archiveKey)
		errs = append(errs, err, f.bus.Trim(context.Background(), p.Through, 0))
	}
	return errors.Join(append(errs, f.closeRoutes())...)
}

func (f *Forwarder) closeRoutes() error {
	var errs []error
	for _, r := range f.routes {
		errs = append(errs, r.Close())
	}
	return errors.Join(errs...)
}
