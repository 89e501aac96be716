package forwarder

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/ledger/bus"
)

const (
	// longestPause is short, so that delivery resumes soon after a fault heals.
	longestPause = 2 * time.Second
	stuckAfter   = 3
)

// courier hands records to one destination, until it has taken or rejected each.
type courier struct {
	Route
	logger *slog.Logger
	// bury keeps a record that was rejected.
	bury func(ctx context.Context, line []byte, reason string) error
	// mayGoOn is asked before each attempt, and its error ends the delivery.
	mayGoOn func(context.Context) error

	delivered, failed, dead atomic.Uint64
	// failures counts those in a row. stuck is the last, once it has been logged.
	failures int
	stuck    atomic.Pointer[error]
	warned   time.Time
}

// stride is how many lines are worth delivering between two notes of progress.
func (c *courier) stride() int {
	if c.Receiver == nil {
		return 1 << 20
	}
	records, _ := c.Receiver.Limits()
	return records
}

func (c *courier) deliver(ctx context.Context, messages []bus.Message) error {
	if c.Receiver == nil {
		return c.write(ctx, messages)
	}
	maxRecords, maxBytes := c.Receiver.Limits()
	var piece []*Entry
	size := 0
	for _, m := range messages {
		for line := range bytes.Lines(m.Lines) {
			entry, err := c.admit(ctx, bytes.TrimSuffix(line, []byte("\n")))
			if err != nil {
				return err
			} else if entry == nil {
				continue
			}
			if size += len(line); len(piece) == maxRecords || size > maxBytes {
				if err := c.send(ctx, piece); err != nil {
					return err
				}
				piece, size = nil, len(line)
			}
			piece = append(piece, entry)
		}
	}
	return c.send(ctx, piece)
}

// admit returns nil for a line that is not to be sent.
func (c *courier) admit(ctx context.Context, line []byte) (*Entry, error) {
	entry, err := NewEntry(line)
	if err != nil {
		return nil, c.reject(ctx, line, err)
	} else if c.Wants != nil && !c.Wants(entry) {
		return nil, nil
	}
	return entry, nil
}

func (c *courier) write(ctx context.Context, messages []bus.Message) error {
	for {
		if err := c.mayGoOn(ctx); err != nil {
			return err
		}
		err := c.Sink.Write(ctx, messages)
		if err == nil {
			c.succeed(countLines(messages...))
			return nil
		}
		c.fail(ctx, err)
	}
}

func countLines(messages ...bus.Message) (n int) {
	for _, m := range messages {
		n += bytes.Count(m.Lines, []byte("\n"))
	}
	return n
}

func (c *courier) send(ctx context.Context, entries []*Entry) error {
	for len(entries) > 0 {
		if err := c.mayGoOn(ctx); err != nil {
			return err
		}
		err := c.Receiver.Send(ctx, entries)
		partial, isPartial := errors.AsType[Partial](err)
		switch {
		case err == nil:
			c.succeed(len(entries))
			return nil
		case isPartial:
			entries, err = c.settle(ctx, entries, partial)
		case errors.Is(err, ErrBadData) && len(entries) == 1:
			entries, err = c.settle(ctx, entries, Partial{err})
		case errors.Is(err, ErrBadData):
			half := len(entries) / 2
			if err = c.send(ctx, entries[:half]); err != nil {
				return err
			}
			entries = entries[half:]
		}
		if err != nil {
			c.fail(ctx, err)
		}
	}
	return nil
}

// settle returns the entries that must be sent again, and why if that needs a pause.
func (c *courier) settle(ctx context.Context, entries []*Entry, outcomes Partial) (again []*Entry, failure error) {
	for i, err := range outcomes {
		if err == nil {
			c.succeed(1)
		} else if errors.Is(err, ErrBadData) {
			err = c.reject(ctx, entries[i].Line, err)
		}
		if err != nil {
			again, failure = append(again, entries[i]), err
		}
	}
	return append(again, entries[len(outcomes):]...), failure
}

func (c *courier) reject(ctx context.Context, line []byte, reason error) error {
	if err := c.bury(ctx, line, reason.Error()); err != nil {
		return err
	}
	if c.dead.Add(1); time.Since(c.warned) > time.Minute {
		c.warned = time.Now()
		c.logger.Warn("a sink rejects records, which are kept for `sluice audit replay`", "sink", c.Name, "error", reason)
	}
	return nil
}

func (c *courier) succeed(records int) {
	c.delivered.Add(uint64(records))
	if c.failures = 0; c.stuck.Swap(nil) != nil {
		c.logger.Info("a sink takes records again", "sink", c.Name)
	}
}

// fail counts a failed attempt, and pauses before the next.
func (c *courier) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	c.failed.Add(1)
	c.failures++
	pause := min(10*time.Millisecond<<min(c.failures, 10), longestPause)
	isSetup := errors.Is(err, ErrBadSetup)
	if isSetup {
		pause = longestPause
	}
	if isSetup || c.failures >= stuckAfter {
		c.stall(err)
	}
	pause = pause/2 + rand.N(pause/2)
	if later, ok := errors.AsType[Later](err); ok {
		pause = max(pause, later.Pause)
	}
	sleep(ctx, pause, nil)
}

func (c *courier) stall(err error) {
	if c.stuck.Swap(&err) == nil {
		c.logger.Error("records are not reaching a sink, and will be sent again", "sink", c.Name, "error", err)
	}
}

func sleep(ctx context.Context, d time.Duration, interrupt <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-interrupt:
	case <-ctx.Done():
	}
}
