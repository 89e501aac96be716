package bus

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// bucketWidth gives a budget's total a constant size. The price: after a
// rebuild, a spend counts for up to this much longer than it would have.
const bucketWidth = 5 * time.Minute

// Spent is an amount that was spent at or before a time.
type Spent struct {
	At     time.Time `json:"at"`
	Tokens int64     `json:"tokens"`
}

// total is one budget's stored value. It has its own position, so a fold that
// dies between budgets can be run again.
type total struct {
	Through Position `json:"through"`
	Buckets []Spent  `json:"buckets"`
}

// add takes in the spends that the total lacks and forgets those before oldest.
// It reports whether it lacked any.
func (t *total) add(spends []tailSpend, oldest time.Time) (changed bool) {
	had := t.Through
	for _, s := range spends {
		if had.Covers(s.Position) {
			continue
		}
		changed = true
		t.Through.Advance(s.Position)
		at := t.Through.Time
		if n := len(t.Buckets); n > 0 && t.Buckets[n-1].At.Truncate(bucketWidth).Equal(at.Truncate(bucketWidth)) {
			t.Buckets[n-1] = Spent{At: at, Tokens: t.Buckets[n-1].Tokens + s.tokens}
		} else {
			t.Buckets = append(t.Buckets, Spent{At: at, Tokens: s.tokens})
		}
	}
	t.Buckets = slices.DeleteFunc(t.Buckets, func(s Spent) bool { return s.At.Before(oldest) })
	return changed
}

// Spent returns what was spent from a budget since a time within the last 25
// hours, oldest first. It includes every batch acknowledged before the call.
func (b *Bus) Spent(ctx context.Context, key string, since time.Time) ([]Spent, error) {
	budget := token(key)
	var recent []tailSpend
	if err := b.withTail(ctx, func(t *tail) { recent = t.spends[budget] }); err != nil {
		return nil, err
	}
	// The total is read after the tail, so it has whatever was folded and trimmed meanwhile.
	var sum total
	if _, err := b.load(ctx, b.totals, budgetSubject+budget, &sum); err != nil {
		return nil, err
	}
	sum.add(recent, since)
	return sum.Buckets, nil
}

// Fold adds the spends of new messages to the stored totals, and returns the
// sequence up to which they are complete. Spent is right without it, but reads
// every message since the last fold. When two fold at once, one may get an
// error, and no harm is done.
func (b *Bus) Fold(ctx context.Context) (uint64, error) {
	var (
		next     checkpoint
		base     Position
		revision uint64
		spends   map[string][]tailSpend
	)
	err := b.withTail(ctx, func(t *tail) {
		next = checkpoint{Through: t.read.Through, Writers: maps.Clone(t.read.Writers)}
		base, revision, spends = t.base, t.revision, maps.Clone(t.spends)
	})
	if err != nil || base.Covers(next.Through) {
		return next.Through.Seq, err
	}
	oldest := next.Through.Time.Add(-totalsAge)
	budgets, groupCtx := errgroup.WithContext(ctx)
	budgets.SetLimit(8)
	for budget, recent := range spends {
		budgets.Go(func() error {
			var sum total
			revision, err := b.load(groupCtx, b.totals, budgetSubject+budget, &sum)
			if err != nil || !sum.add(recent, oldest) {
				return err
			}
			return b.replace(groupCtx, budgetSubject+budget, revision, sum)
		})
	}
	if err := budgets.Wait(); err != nil {
		return 0, err
	}
	maps.DeleteFunc(next.Writers, func(_ string, mark writerMark) bool { return mark.Time.Before(oldest) })
	if err := b.replace(ctx, checkpointSubject, revision, next); err != nil {
		return 0, err
	}
	return next.Through.Seq, nil
}

// foldAfter is how many messages a replica lets wait for a forwarder's fold.
const foldAfter = 10_000

// KeepFolding folds whenever no forwarder has for a while, so that a budget is
// rebuilt quickly also while none runs. It returns when the context ends.
func (b *Bus) KeepFolding(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second + rand.N(2*time.Second)): // so that replicas seldom fold at once
		}
		var stored checkpoint
		_, loadErr := b.load(ctx, b.totals, checkpointSubject, &stored)
		unfolded, _, err := b.Behind(ctx, stored.Through)
		if loadErr == nil && err == nil && unfolded >= foldAfter {
			_, _ = b.Fold(ctx) // another replica was first, or the next round tries again
		}
	}
}

// load decodes the value on a subject and returns its revision, 0 if there is none.
func (b *Bus) load(ctx context.Context, stream jetstream.Stream, subject string, value any) (uint64, error) {
	msg, err := b.lastOn(ctx, stream, subject)
	if msg == nil {
		return 0, err
	}
	if err := json.Unmarshal(msg.Data, value); err != nil {
		return 0, fmt.Errorf("%s in stream %s is damaged: %w", subject, stream.CachedInfo().Config.Name, err)
	}
	return msg.Sequence, nil
}

// replace stores a value unless it has changed since revision.
func (b *Bus) replace(ctx context.Context, subject string, revision uint64, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := b.publish(ctx, &nats.Msg{Subject: subject, Data: data}, jetstream.WithExpectLastSequencePerSubject(revision)); err != nil {
		return fmt.Errorf("storing %s: %w", subject, err)
	}
	return nil
}
