package window

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/limiter"
)

// historyTimeout frees a budget from a read of the ledger that hangs.
const historyTimeout = 30 * time.Second

// Recall reads a budget's history and sums it into buckets, oldest first.
func Recall(ctx context.Context, history limiter.History, key string) ([]Bucket, error) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	spends, err := history(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("cannot read from the ledger what budget %q has spent: %w", key, err)
	}
	sorted := make([]Bucket, 0, len(spends))
	for _, spend := range spends {
		if spend.Tokens > 0 {
			sorted = append(sorted, Bucket{spend.At.UnixNano(), spend.Tokens})
		}
	}
	slices.SortFunc(sorted, func(a, b Bucket) int { return cmp.Compare(a.Newest, b.Newest) })
	w := New(limiter.BudgetWindow)
	for _, b := range sorted {
		w.Add(b.Newest, b.Amount)
	}
	return w.buckets, nil
}
