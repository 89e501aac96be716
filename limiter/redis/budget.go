package redis

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/internal/window"
)

// maxRebuilds is how often one call waits for its budgets to be rebuilt.
const maxRebuilds = 8

var errKeepsLosing = errors.New("a budget is lost as fast as it is rebuilt: give Redis more memory, and set its maxmemory-policy to noeviction")

func budgetItem(budget limiter.Budget, tokens int64) item {
	return item{key: key{space: budgetSpace, name: budget.Key}, limit: float64(budget.Limit), amount: float64(tokens)}
}

// chargeItems has each budget once, with the epoch that a receipt says it was charged in.
// Redis can lose one budget and keep the others, so a receipt has an epoch for each.
// One that is not of these charges leaves them with none, so that they are charged again.
func chargeItems(items []item, charges []limiter.Charge, receipt limiter.Receipt) []item {
	for _, charge := range charges {
		items = include(items, budgetItem(charge.Budget, limiter.Total(charges, charge.Key)))
	}
	if len(receipt.Epoch) == numberSize*len(items) {
		for i := range items {
			items[i].epoch = number(receipt.Epoch[numberSize*i:])
		}
	}
	return items
}

// Charge implements limiter.Limiter.
func (l *Limiter) Charge(ctx context.Context, charges []limiter.Charge) (limiter.Verdict, error) {
	if err := limiter.Validate(charges); err != nil {
		return limiter.Verdict{}, err
	}
	if len(charges) == 0 {
		return limiter.Verdict{Admitted: true}, nil
	}
	items := chargeItems(make([]item, 0, 4), charges, limiter.Receipt{})
	if receipt, paid := l.link.advances.draw(items); paid {
		return limiter.Verdict{Admitted: true, Receipt: receipt}, nil
	}
	return l.decide(ctx, &op{kind: opCharge, items: slices.Clone(items)})
}

// Confirm implements limiter.Limiter. Soon after a reply it needs no round trip.
func (l *Limiter) Confirm(ctx context.Context, charges []limiter.Charge, charged limiter.Verdict) (limiter.Verdict, error) {
	if err := limiter.Validate(charges); err != nil {
		return limiter.Verdict{}, err
	}
	items := chargeItems(make([]item, 0, 4), charges, charged.Receipt)
	if !charged.Admitted || len(items) == 0 || l.link.view.Load().confirms(items) {
		return charged, nil
	}
	return l.decide(ctx, &op{kind: opCharge, items: slices.Clone(items)})
}

// Refund implements limiter.Limiter.
func (l *Limiter) Refund(ctx context.Context, charges []limiter.Charge, charged limiter.Verdict) error {
	err := limiter.Validate(charges)
	if err == nil && charged.Receipt.Epoch != "" {
		_, err = l.link.do(ctx, &op{kind: opRefund, args: [3]float64{float64(charged.Receipt.At)}, items: chargeItems(nil, charges, charged.Receipt)})
	}
	return err
}

// decide runs an op whose items are budgets, and rebuilds those that Redis has lost.
func (l *Limiter) decide(ctx context.Context, o *op) (limiter.Verdict, error) {
	for rebuilds := 0; ; rebuilds++ {
		r, err := l.link.do(ctx, o)
		if err != nil || r.code != lost {
			return o.verdict(r), err
		}
		if rebuilds == maxRebuilds {
			return limiter.Verdict{}, errKeepsLosing
		}
		if err := l.awaitRebuilds(ctx, o.items); err != nil {
			return limiter.Verdict{}, err
		}
	}
}

// awaitRebuilds shares each rebuild between this replica's callers. It goes on
// when they give up, so that a slow one still ends.
func (l *Limiter) awaitRebuilds(ctx context.Context, budgets []item) error {
	rebuilds := make([]<-chan singleflight.Result, len(budgets))
	for i, budget := range budgets {
		rebuilds[i] = l.rebuilds.DoChan(budget.key.name, func() (any, error) { return nil, l.rebuild(budget.key) })
	}
	for _, rebuild := range rebuilds {
		select {
		case r := <-rebuild:
			if r.Err != nil {
				return r.Err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// rebuild holds no lock in Redis, so a replica that dies midway delays nobody.
// Replicas that rebuild at once share a claim, and the first to finish wins.
func (l *Limiter) rebuild(budget key) error {
	if !l.enlist() {
		return errClosed
	}
	defer l.workers.Done()
	claim, err := l.link.do(l.ctx, &op{kind: opClaim, key: budget})
	if err != nil || claim.code != lost {
		return err
	}
	time.Sleep(rebuildDelay)
	buckets, err := window.Recall(l.ctx, l.link.config.History, budget.name)
	if err != nil {
		return err
	}
	install := &op{kind: opInstall, key: budget, args: [3]float64{number(claim.epochs)}}
	for _, b := range buckets {
		install.items = append(install.items, item{limit: micros(time.Duration(b.Newest)), amount: float64(b.Amount)})
	}
	_, err = l.link.do(l.ctx, install)
	return err
}

// enlist adds the calling goroutine to those that Close waits for, unless it is too late.
func (l *Limiter) enlist() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return false
	}
	l.workers.Add(1)
	return true
}
