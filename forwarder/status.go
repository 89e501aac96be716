package forwarder

import (
	"context"
	"time"
)

// Status is how one route fares.
type Status struct {
	Name string
	// Active is true while this process delivers to it. The counts are this process's.
	Active                  bool
	Delivered, Failed, Dead uint64
	// Lag is nil while NATS does not answer.
	Lag *Lag
}

// Lag is how far a sink is behind the stream, whichever process delivers to it.
type Lag struct {
	Messages uint64
	// Age is that of the oldest record that it lacks.
	Age time.Duration
}

// Status asks no sink, so it is right also for one that is down.
func (f *Forwarder) Status(ctx context.Context) []Status {
	all := make([]Status, len(f.routes))
	for i, r := range f.routes {
		all[i] = Status{r.Name, r.active.Load(), r.delivered.Load(), r.failed.Load(), r.dead.Load(), f.lag(ctx, r)}
	}
	return all
}

func (f *Forwarder) lag(ctx context.Context, r *route) *Lag {
	p, _, err := f.sinks.Progress(ctx, r.key)
	if err != nil {
		return nil
	}
	behind, next, err := f.bus.Behind(ctx, p.Through)
	if err != nil {
		return nil
	}
	if behind == 0 {
		return &Lag{}
	}
	oldest, err := f.bus.TimeOf(ctx, next)
	if err != nil {
		return nil
	} else if oldest.IsZero() {
		oldest = p.At // the record has been trimmed, and is no older than the one before it
	}
	return &Lag{behind, max(0, time.Since(oldest))}
}
