// Package limiter keeps the state of rate limits, token budgets and breakers.
// The limits themselves arrive with each call, so an implementation needs no
// configuration and replicas need not agree on any.
package limiter

import (
	"context"
	"time"
)

// BudgetWindow is how long a charge counts against a budget.
const BudgetWindow = 24 * time.Hour

// Limiter is safe for concurrent use. An error means that it could not decide.
type Limiter interface {
	// Take counts one call against every rate, or against none if one is full.
	Take(ctx context.Context, rates []Rate) (Verdict, error)
	// Check refuses while the breaker is open, or when a budget has fewer than
	// need tokens left. It charges nothing. After a breaker's cooldown it admits
	// one caller as the probe.
	Check(ctx context.Context, breaker Breaker, budgets []Budget, need int64) (Verdict, error)
	// Report tells a breaker how a call that Check admitted went.
	Report(ctx context.Context, breaker Breaker, admitted Verdict, outcome Outcome) error
	// Charge spends on every budget, or on none if one would be exceeded. One
	// that returns an error may have taken effect, and cannot be refunded.
	Charge(ctx context.Context, charges []Charge) (Verdict, error)
	// Confirm is called once a charged call's record is in the ledger, before its
	// answer leaves. If the state was rebuilt since the charge, the rebuild may
	// have missed that record, so the charge is made again and may be refused.
	Confirm(ctx context.Context, charges []Charge, charged Verdict) (Verdict, error)
	// Refund gives back a charge whose answer never left. It is called at most
	// once, in place of Confirm.
	Refund(ctx context.Context, charges []Charge, charged Verdict) error
	// Peek returns the level of each rate, then of each budget. It counts nothing.
	Peek(ctx context.Context, rates []Rate, budgets []Budget) ([]Level, error)
}

// Level is what counts against a rate or a budget just now.
type Level struct {
	Used int64
	// SomeFreed and AllFreed are how long it is until the first and the last of
	// that stops counting. They are zero when nothing is used.
	SomeFreed, AllFreed time.Duration
}

// Rate admits at most Limit calls in any Window.
type Rate struct {
	Key    string
	Limit  int64
	Window time.Duration
}

// Budget admits at most Limit tokens in any BudgetWindow.
type Budget struct {
	Key   string
	Limit int64
}

// Charge is an amount to spend from a budget.
type Charge struct {
	Budget
	Tokens int64
}

// Breaker opens after Threshold outages within Window, and admits one probe
// after Cooldown. The zero value never opens.
type Breaker struct {
	Key       string
	Threshold int
	Window    time.Duration
	Cooldown  time.Duration
}

// Outcome is what a call showed about its engine.
type Outcome uint8

const (
	// Unknown is a call that never reached the engine, or was abandoned.
	Unknown Outcome = iota
	// Healthy is an engine that answered, if only with an error.
	Healthy
	// Outage is an engine that could not be reached.
	Outage
)

// Verdict is a limiter's answer. The zero value refuses.
type Verdict struct {
	Admitted bool
	// Key names the rate, budget or breaker that refused.
	Key string
	// BreakerOpen is true when it was the breaker.
	BreakerOpen bool
	// RetryAfter is when the same call could pass. It is zero when no wait
	// would help, as with a charge above the whole budget.
	RetryAfter time.Duration
	// Used is what the budget that refused has spent in the window.
	Used int64
	// Probe is true when Check admitted the one call that may close a breaker.
	Probe   bool
	Receipt Receipt
}

// Receipt is what a limiter needs to confirm or refund a charge, in its own terms.
// The call carries it, so that the limiter keeps nothing for each call.
type Receipt struct {
	// Epoch identifies the state that the charge was made in, and At is when.
	Epoch string
	At    int64
}

// Spend is an amount that the ledger shows was spent at or before a time.
type Spend struct {
	At     time.Time
	Tokens int64
}

// History returns what the ledger shows was spent from a budget in the last
// BudgetWindow, including every record acknowledged before the call. A limiter
// asks before it first uses a budget, and again whenever it has lost its state.
type History func(ctx context.Context, key string) ([]Spend, error)
