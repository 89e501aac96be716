package limitertest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/limiter"
)

// Ledger stands for the record of what was spent. The zero value is empty.
type Ledger struct {
	// AfterRead, if set, runs between a read and its return, and can fail it.
	AfterRead func(key string) error

	mu     sync.Mutex
	spends map[string][]limiter.Spend
}

// History is a limiter.History.
func (l *Ledger) History(_ context.Context, key string) ([]limiter.Spend, error) {
	l.mu.Lock()
	spends := slices.Clone(l.spends[key])
	l.mu.Unlock()
	if l.AfterRead != nil {
		return spends, l.AfterRead(key)
	}
	return spends, nil
}

// Record notes charges as spent at a time.
func (l *Ledger) Record(at time.Time, charges ...limiter.Charge) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.spends == nil {
		l.spends = map[string][]limiter.Spend{}
	}
	for _, charge := range charges {
		l.spends[charge.Key] = append(l.spends[charge.Key], limiter.Spend{At: at, Tokens: charge.Tokens})
	}
}

// Deliver does what a gateway does with an answer: it charges, records after a
// delay, and confirms. The answer may leave if the verdict admits.
func (l *Ledger) Deliver(ctx context.Context, to limiter.Limiter, at time.Time, delay time.Duration, charges ...limiter.Charge) (limiter.Verdict, error) {
	charged, err := to.Charge(ctx, charges)
	if err != nil || !charged.Admitted {
		return charged, err
	}
	time.Sleep(delay)
	l.Record(at, charges...)
	return to.Confirm(ctx, charges, charged)
}
