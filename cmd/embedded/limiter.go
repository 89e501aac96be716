package embedded

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/remote"
)

// sharedLimiter is the holder's limiter. A call that loses the holder is made
// again to the next, which starts afresh, so nothing is counted twice.
type sharedLimiter struct{ member *member }

// ask makes a call, which takes the context to use and the limiter to ask.
func (s sharedLimiter) ask(ctx context.Context, call func(context.Context, limiter.Limiter) (limiter.Verdict, error)) (limiter.Verdict, error) {
	t := s.member.term.Load()
	if t.holder != nil {
		return call(ctx, t.limiter)
	}
	ctx, cancel := context.WithTimeout(ctx, takeoverWait)
	defer cancel()
	for ; ; t = s.member.term.Load() {
		verdict, err := call(ctx, t.limiter)
		if !errors.Is(err, remote.ErrDisconnected) {
			return verdict, err
		}
		select {
		case <-t.next:
		case <-s.member.leaving:
			return limiter.Verdict{}, errClosed
		case <-ctx.Done():
			return limiter.Verdict{}, fmt.Errorf("%w, and none has taken over: %w", err, ctx.Err())
		}
	}
}

func (s sharedLimiter) Take(ctx context.Context, rates []limiter.Rate) (limiter.Verdict, error) {
	return s.ask(ctx, func(ctx context.Context, l limiter.Limiter) (limiter.Verdict, error) {
		return l.Take(ctx, rates)
	})
}

func (s sharedLimiter) Check(ctx context.Context, breaker limiter.Breaker, budgets []limiter.Budget, need int64) (limiter.Verdict, error) {
	return s.ask(ctx, func(ctx context.Context, l limiter.Limiter) (limiter.Verdict, error) {
		return l.Check(ctx, breaker, budgets, need)
	})
}

func (s sharedLimiter) Report(ctx context.Context, breaker limiter.Breaker, admitted limiter.Verdict, outcome limiter.Outcome) error {
	_, err := s.ask(ctx, func(ctx context.Context, l limiter.Limiter) (limiter.Verdict, error) {
		return limiter.Verdict{}, l.Report(ctx, breaker, admitted, outcome)
	})
	return err
}

func (s sharedLimiter) Charge(ctx context.Context, charges []limiter.Charge) (limiter.Verdict, error) {
	return s.ask(ctx, func(ctx context.Context, l limiter.Limiter) (limiter.Verdict, error) {
		return l.Charge(ctx, charges)
	})
}

func (s sharedLimiter) Confirm(ctx context.Context, charges []limiter.Charge, charged limiter.Verdict) (limiter.Verdict, error) {
	return s.ask(ctx, func(ctx context.Context, l limiter.Limiter) (limiter.Verdict, error) {
		return l.Confirm(ctx, charges, charged)
	})
}

func (s sharedLimiter) Refund(ctx context.Context, charges []limiter.Charge, charged limiter.Verdict) error {
	_, err := s.ask(ctx, func(ctx context.Context, l limiter.Limiter) (limiter.Verdict, error) {
		return limiter.Verdict{}, l.Refund(ctx, charges, charged)
	})
	return err
}

func (s sharedLimiter) Peek(ctx context.Context, rates []limiter.Rate, budgets []limiter.Budget) (levels []limiter.Level, err error) {
	_, err = s.ask(ctx, func(ctx context.Context, l limiter.Limiter) (_ limiter.Verdict, err error) {
		levels, err = l.Peek(ctx, rates, budgets)
		return limiter.Verdict{}, err
	})
	return levels, err
}
