package gateway

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/limiter"
)

// This file shows a gateway to its operators.

// Key is PRODUCT/EXPOSE.
func (e *Entry) Key() string { return e.key }

// ByKey returns nil unless the catalog has the expose.
func (c *Catalog) ByKey(key string) *Entry { return c.byKey[key] }

// Suspends takes a caller at its word, since that can only refuse it.
func (g *Gateway) Suspends(caller *Caller) bool {
	return slices.ContainsFunc(caller.derived().parties, func(p party) bool { return g.Control.Suspended(p.kind, p.name) })
}

// BudgetsOf returns those that a call spends from. Its entry may be nil.
func (g *Gateway) BudgetsOf(call quota.Call, e *Entry) []limiter.Budget {
	budgets := g.Quotas.Budgets(call, quota.Expose{})
	if e == nil {
		return budgets
	}
	return slices.Concat(budgets, e.OwnBudget(), g.Quotas.Budgets(call, e.selector()))
}

// BreakerState is that of one engine connection.
type BreakerState struct {
	Connection string
	Exposes    int
	// Open is true until a probe succeeds. NextProbe is how long it is until one is admitted.
	Open      bool
	NextProbe time.Duration
}

// Breakers returns those of the catalog's connections.
func (g *Gateway) Breakers(ctx context.Context) (states []BreakerState, _ error) {
	exposes := map[string]int{}
	for _, e := range g.Catalog().Entries() {
		if location, err := e.Locate(); err == nil {
			exposes[location.conn.name]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(exposes)) {
		breaker := g.Breaker
		breaker.Key = name
		verdict, err := g.Limiter.Check(ctx, breaker, nil, 0)
		if err == nil && verdict.Probe { // it is for a real call to make, so it is handed back
			err = g.Limiter.Report(context.WithoutCancel(ctx), breaker, verdict, limiter.Unknown)
		}
		if err != nil {
			return nil, err
		}
		states = append(states, BreakerState{name, exposes[name], verdict.BreakerOpen || verdict.Probe, verdict.RetryAfter})
	}
	return states, nil
}
