package memory

import (
	"context"
	"time"

	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/internal/window"
)

// breaker exists only for an engine that has had an outage.
type breaker struct {
	outages *window.Window
	open    bool
	// until is when an open breaker admits its next probe. Admitting one moves it
	// a cooldown on, so a probe that never reports costs only that wait.
	until   int64
	probing bool
}

func (b *breaker) idle(now int64) bool {
	if b.open {
		return now-b.until >= int64(limiter.BudgetWindow)
	}
	return b.outages.Used(now) == 0
}

// Check implements limiter.Limiter.
func (l *Limiter) Check(ctx context.Context, config limiter.Breaker, budgets []limiter.Budget, need int64) (limiter.Verdict, error) {
	if need < 0 {
		return limiter.Verdict{}, limiter.ErrNegative
	}
	now, err := l.lockBudgets(ctx, len(budgets), func(i int) string { return budgets[i].Key })
	if err != nil {
		return limiter.Verdict{}, err
	}
	defer l.mu.Unlock()
	b := l.breakers[config.Key]
	open := config.Threshold > 0 && b != nil && b.open
	if open && now < b.until {
		return limiter.Verdict{Key: config.Key, BreakerOpen: true, RetryAfter: time.Duration(b.until - now)}, nil
	}
	var longest refusal
	for _, budget := range budgets {
		l.weigh(&longest, now, budget, need)
	}
	verdict := longest.verdict()
	if open && verdict.Admitted {
		b.until, b.probing = now+int64(config.Cooldown), true
		verdict.Probe = true
	}
	return verdict, nil
}

// Report implements limiter.Limiter.
func (l *Limiter) Report(_ context.Context, config limiter.Breaker, admitted limiter.Verdict, outcome limiter.Outcome) error {
	if !config.Heeds(admitted, outcome) {
		return nil
	}
	now := l.lock()
	defer l.mu.Unlock()
	b := l.breakers[config.Key]
	switch {
	case b == nil || !b.open:
		if outcome == limiter.Outage {
			l.countOutage(now, config)
		}
	case !admitted.Probe: // it began before the breaker opened, so it is old news
	case outcome == limiter.Healthy:
		delete(l.breakers, config.Key)
	case outcome == limiter.Outage:
		b.until, b.probing = now+int64(config.Cooldown), false
	case b.probing:
		b.until, b.probing = now, false
	}
	return nil
}

func (l *Limiter) countOutage(now int64, config limiter.Breaker) {
	b := l.breakers[config.Key]
	if b == nil {
		b = &breaker{outages: window.New(config.Window)}
		l.breakers[config.Key] = b
	}
	if b.outages.Used(now)+1 >= int64(config.Threshold) {
		*b = breaker{open: true, until: now + int64(config.Cooldown)}
		return
	}
	b.outages.Add(now, 1)
}
