package memory

import (
	"context"

	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/internal/window"
)

type budget struct {
	spent *window.Window
	// loaded keeps a budget with nothing spent from being read again after each sweep.
	loaded int64
}

func (b *budget) idle(now int64) bool {
	return now-b.loaded >= int64(limiter.BudgetWindow) && b.spent.Used(now) == 0
}

// lockBudgets is lock, once all of n budgets are loaded. On an error the lock is not held.
func (l *Limiter) lockBudgets(ctx context.Context, n int, key func(int) string) (int64, error) {
	for {
		now := l.lock()
		i := 0
		for i < n && l.budgets[key(i)] != nil {
			i++
		}
		if i == n {
			return now, nil
		}
		l.mu.Unlock()
		if err := l.await(ctx, key(i)); err != nil {
			return 0, err
		}
	}
}

// await shares one load between callers. The load outlives a caller who gives
// up, or a slow ledger and impatient callers would never finish one.
func (l *Limiter) await(ctx context.Context, key string) error {
	select {
	case result := <-l.loads.DoChan(key, func() (any, error) { return nil, l.load(context.WithoutCancel(ctx), key) }):
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Limiter) load(ctx context.Context, key string) error {
	l.mu.Lock()
	_, loaded := l.budgets[key]
	l.mu.Unlock()
	if loaded { // by a load that ended after the caller looked
		return nil
	}
	buckets, err := window.Recall(ctx, l.history, key)
	if err != nil {
		return err
	}
	now := l.lock()
	defer l.mu.Unlock()
	spent := window.New(limiter.BudgetWindow)
	for _, b := range buckets {
		spent.Add(min(b.Newest, now), b.Amount)
	}
	l.budgets[key] = &budget{spent: spent, loaded: now}
	return nil
}

func (l *Limiter) weigh(longest *refusal, now int64, budget limiter.Budget, need int64) {
	spent := l.budgets[budget.Key].spent
	longest.consider(budget.Key, spent.Wait(now, budget.Limit, need), spent.Used(now))
}

// Charge implements limiter.Limiter.
func (l *Limiter) Charge(ctx context.Context, charges []limiter.Charge) (limiter.Verdict, error) {
	if err := limiter.Validate(charges); err != nil {
		return limiter.Verdict{}, err
	}
	if len(charges) == 0 {
		return limiter.Verdict{Admitted: true}, nil
	}
	now, err := l.lockBudgets(ctx, len(charges), func(i int) string { return charges[i].Key })
	if err != nil {
		return limiter.Verdict{}, err
	}
	defer l.mu.Unlock()
	var longest refusal
	for _, charge := range charges {
		l.weigh(&longest, now, charge.Budget, limiter.Total(charges, charge.Key))
	}
	verdict := longest.verdict()
	if verdict.Admitted {
		for _, charge := range charges {
			l.budgets[charge.Key].spent.Add(now, charge.Tokens)
		}
		verdict.Receipt = limiter.Receipt{Epoch: l.epoch, At: now}
	}
	return verdict, nil
}

// Confirm implements limiter.Limiter. A Limiter never loses its state, so only
// a charge that another one made is made again.
func (l *Limiter) Confirm(ctx context.Context, charges []limiter.Charge, charged limiter.Verdict) (limiter.Verdict, error) {
	if !charged.Admitted || charged.Receipt.Epoch == l.epoch {
		return charged, nil
	}
	return l.Charge(ctx, charges)
}

// Refund implements limiter.Limiter.
func (l *Limiter) Refund(_ context.Context, charges []limiter.Charge, charged limiter.Verdict) error {
	if err := limiter.Validate(charges); err != nil || charged.Receipt.Epoch != l.epoch {
		return err
	}
	now := l.lock()
	defer l.mu.Unlock()
	for _, charge := range charges {
		if b := l.budgets[charge.Key]; b != nil {
			b.spent.Remove(now, charged.Receipt.At, charge.Tokens)
		}
	}
	return nil
}
