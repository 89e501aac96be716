package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	sealInterval = time.Second
	// reasonUnacknowledged is the reason in the notes that the writer adds itself.
	reasonUnacknowledged = "audit-unacknowledged"
)

var errNoAcknowledgement = errors.New("the ledger does not acknowledge records")

// commit stores the groups in order until the final one.
func (w *Writer) commit(ctx context.Context, first *group) {
	defer close(w.finished)
	c := chain{writer: w.id}
	var lines []byte
	// The start is sealed in the same batch, so a chain without a seal is never genuine.
	first.sealed, first.seen = true, w.othersSeals(ctx)
	for g := first; ; g = w.next(ctx) {
		batch := g.batch(&c, w.key, lines[:0])
		lines = batch.Lines
		if err := w.store(ctx, g, batch); err != nil {
			w.closeErr = fmt.Errorf("the last records may not be in the ledger: %w", err)
			w.stall(g, w.closeErr)
			return
		}
		w.acknowledge(g)
		if g.final {
			return
		}
	}
}

// next waits for a group. Once the writer is closing and has no more, it is the final one.
func (w *Writer) next(ctx context.Context) *group {
	for {
		w.pace.Gather()
		w.mu.Lock()
		if len(w.queue) > 0 {
			g := w.queue[0]
			w.queue = slices.Delete(w.queue, 0, 1)
			w.queued -= g.size()
			if g.err != nil {
				g.spends = nil // none of its answers left
			}
			w.mu.Unlock()
			return g
		}
		closing := w.closing
		w.mu.Unlock()
		if closing {
			g := newGroup()
			g.add(EventStop, []byte("{}"), "", nil)
			g.sealed, g.final, g.seen = true, true, w.othersSeals(ctx)
			return g
		}
		<-w.wake
	}
}

// store retries until the batch is acknowledged or the writer is aborted. A
// batch is never dropped, since it may have been stored and the next links to it.
func (w *Writer) store(ctx context.Context, g *group, batch *Batch) error {
	impatient := time.AfterFunc(w.patience, func() { w.stall(g, errNoAcknowledgement) })
	defer impatient.Stop()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := w.log.Append(ctx, batch)
		if err == nil {
			return nil
		}
		w.logger.Debug("a ledger batch was not acknowledged and will be sent again", "error", err)
		if errors.Is(err, ErrFull) {
			w.stall(g, err)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// stall fails every waiting call, and refuses new ones until inFlight is stored.
func (w *Writer) stall(inFlight *group, err error) {
	w.mu.Lock()
	if inFlight.stored {
		w.mu.Unlock()
		return // the acknowledgement won the race with the timer
	}
	first := w.stalled == nil
	w.stalled = err
	inFlight.settle(err)
	for _, g := range w.queue {
		g.settle(err)
	}
	w.mu.Unlock()
	if first {
		w.logger.Error("calls are refused until the ledger takes records again", "error", err)
	}
}

func (w *Writer) acknowledge(g *group) {
	w.mu.Lock()
	g.settle(nil)
	g.stored = true
	g.release()
	recovered := w.stalled != nil
	w.stalled = nil
	for _, requestID := range g.abandoned {
		w.enqueue(EventWithheld, withheldPayload(requestID, reasonUnacknowledged), "", nil)
	}
	w.mu.Unlock()
	if recovered {
		w.logger.Info("the ledger takes records again")
	}
}

func (w *Writer) sealWhileActive(ctx context.Context) {
	ticks := time.NewTicker(sealInterval)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		w.mu.Lock()
		due := w.unsealed && w.stalled == nil
		w.mu.Unlock()
		if !due {
			continue
		}
		// A seal is a message of its own, so that finding one reads no records.
		g := newGroup()
		g.sealed, g.seen = true, w.othersSeals(ctx)
		w.mu.Lock()
		w.queue, w.unsealed = append(w.queue, g), false
		w.mu.Unlock()
		w.signal()
	}
}

// othersSeals is best effort: a seal that has seen none still covers its own chain.
func (w *Writer) othersSeals(ctx context.Context) []SealRef {
	ctx, cancel := context.WithTimeout(ctx, w.patience/2)
	defer cancel()
	seals, err := w.log.Unseen(ctx)
	if err != nil {
		w.logger.Debug("other writers' seals could not be read", "error", err)
	}
	return slices.DeleteFunc(seals, func(s SealRef) bool { return s.Writer == w.id })
}
