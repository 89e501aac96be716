package memory

import (
	"context"

	"github.com/sluice/sluice/limiter"
)

// Peek implements limiter.Limiter.
func (l *Limiter) Peek(ctx context.Context, rates []limiter.Rate, budgets []limiter.Budget) ([]limiter.Level, error) {
	now, err := l.lockBudgets(ctx, len(budgets), func(i int) string { return budgets[i].Key })
	if err != nil {
		return nil, err
	}
	defer l.mu.Unlock()
	levels := make([]limiter.Level, len(rates), len(rates)+len(budgets))
	for i, rate := range rates {
		if count := l.rates[rateKey{rate.Key, rate.Window}]; count != nil {
			levels[i] = count.Level(now)
		}
	}
	for _, budget := range budgets {
		levels = append(levels, l.budgets[budget.Key].spent.Level(now))
	}
	return levels, nil
}
