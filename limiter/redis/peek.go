package redis

import (
	"context"
	"time"

	"github.com/sluice/sluice/limiter"
)

// Peek implements limiter.Limiter. It fails while Redis is unavailable, since
// this replica's own counts are not the caller's.
func (l *Limiter) Peek(ctx context.Context, rates []limiter.Rate, budgets []limiter.Budget) ([]limiter.Level, error) {
	ofRates, ofBudgets := &op{kind: opPeekRates}, &op{kind: opPeekBudgets}
	for _, rate := range rates {
		ofRates.items = append(ofRates.items, rateItem(rate))
	}
	for _, budget := range budgets {
		ofBudgets.items = append(ofBudgets.items, budgetItem(budget, 0))
	}
	var levels []limiter.Level
	for _, o := range []*op{ofRates, ofBudgets} {
		if len(o.items) == 0 {
			continue
		}
		if _, err := l.decide(ctx, o); err != nil {
			return nil, err
		}
		const levelSize = 3 * numberSize
		if len(o.result.epochs) != levelSize*len(o.items) {
			return nil, errBadReply
		}
		for rest := o.result.epochs; rest != ""; rest = rest[levelSize:] {
			levels = append(levels, limiter.Level{
				Used:      int64(number(rest)),
				SomeFreed: time.Duration(number(rest[numberSize:])) * time.Microsecond,
				AllFreed:  time.Duration(number(rest[2*numberSize:])) * time.Microsecond,
			})
		}
	}
	return levels, nil
}
