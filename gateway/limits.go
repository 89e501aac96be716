package gateway

import (
	"context"
	"slices"
	"strconv"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/limiter"
)

const (
	bytesPerToken = 4
	// defaultRequestCap applies to an expose that sets no maxTokensPerRequest.
	defaultRequestCap = 25_000
	// largestRequestCap bounds one answer's memory (256 MB), whatever a contract allows.
	largestRequestCap = 64 << 20
	// smallestAnswer is fewer tokens than any result has. A budget with less
	// left is refused before the engine does any work.
	smallestAnswer = 16
)

func (c *Call) tokens() int64 { return max(1, int64(len(c.answer.Text))/bytesPerToken) }

// maxBytes is the longest text that counts as no more than so many tokens.
func maxBytes(tokens int64) int { return int(tokens+1)*bytesPerToken - 1 }

// requestCap is the lowest of the exposes' caps.
func requestCap(exposes []*Entry) int64 {
	if len(exposes) == 0 {
		return defaultRequestCap
	}
	limit := int64(largestRequestCap)
	for _, e := range exposes {
		if e.MaxTokensPerRequest > 0 {
			limit = min(limit, e.MaxTokensPerRequest)
		} else {
			limit = min(limit, defaultRequestCap)
		}
	}
	return limit
}

// verified returns an attribute that the caller did not merely declare.
func (c *Caller) verified(attribute string) string {
	if values := c.Attributes[attribute]; len(values) > 0 && c.Trust != contracts.Declared {
		return values[0]
	}
	return ""
}

// callerKey names a verified subject. Everyone else shares one key, since a
// caller who picks its own name could pick a new one for each call.
func (c *Call) callerKey() string {
	caller := c.request.Caller
	if subject := caller.verified("sub"); subject != "" {
		return "subject:" + strconv.Itoa(len(caller.Issuer)) + ":" + caller.Issuer + subject
	}
	if port := c.Catalog().Port(); port != nil {
		return "port:" + port[0].key
	}
	return "catalog"
}

// queueKey also tells unverified callers apart, by address. A place in the
// queue is a matter of fairness only, so that need not be proof.
func (c *Call) queueKey() string {
	if subject := c.request.Caller.verified("sub"); subject != "" {
		return subject
	}
	return c.request.Origin.Address
}

func (c *Call) takeRate(ctx context.Context) error {
	rate := c.gateway.Rate
	if rate.Limit <= 0 {
		return nil
	}
	rate.Key = c.callerKey()
	verdict, err := c.gateway.Limiter.Take(ctx, []limiter.Rate{rate})
	if err != nil {
		return limiterFailure(ctx, err)
	}
	if !verdict.Admitted {
		return rateExceeded(rate, verdict.RetryAfter)
	}
	return nil
}

func limiterFailure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return limiterUnavailable(err)
}

func budgetOf(e *Entry) limiter.Budget {
	return limiter.Budget{Key: "expose:" + e.key, Limit: e.MaxTokensPerDay}
}

// checkLimits asks the breaker and the budgets before the engine does any work.
func (c *Call) checkLimits(ctx context.Context, breaker limiter.Breaker) (limiter.Verdict, error) {
	var budgets []limiter.Budget
	for _, e := range c.plan.Exposes {
		if e.MaxTokensPerDay > 0 {
			budgets = append(budgets, budgetOf(e))
		}
	}
	if len(budgets) == 0 && breaker.Threshold <= 0 {
		return limiter.Verdict{Admitted: true}, nil
	}
	verdict, err := c.gateway.Limiter.Check(ctx, breaker, budgets, smallestAnswer)
	switch {
	case err != nil:
		return verdict, limiterFailure(ctx, err)
	case verdict.Admitted:
		return verdict, nil
	case verdict.BreakerOpen:
		return verdict, circuitOpen(verdict.RetryAfter)
	default:
		refused := slices.IndexFunc(budgets, func(b limiter.Budget) bool { return b.Key == verdict.Key })
		return verdict, budgetExceeded(budgets[refused], verdict, smallestAnswer)
	}
}

// share is the part of an answer's tokens that falls to the ith of n exposes.
// The shares add up to the whole.
func share(tokens int64, i, n int) int64 {
	return (tokens + int64(n-1-i)) / int64(n)
}

func (c *Call) charge(ctx context.Context) error {
	var charges []limiter.Charge
	for i, e := range c.plan.Exposes {
		if e.MaxTokensPerDay > 0 {
			charges = append(charges, limiter.Charge{Budget: budgetOf(e), Tokens: share(c.tokens(), i, len(c.plan.Exposes))})
		}
	}
	if len(charges) == 0 {
		return nil
	}
	verdict, err := c.gateway.Limiter.Charge(ctx, c.id, charges)
	if refusal := chargeRefusal(charges, verdict, err); refusal != nil {
		return refusal
	}
	c.charges, c.charged = charges, verdict
	return nil
}

func chargeRefusal(charges []limiter.Charge, verdict limiter.Verdict, err error) *Refusal {
	if err != nil {
		return limiterUnavailable(err)
	}
	if verdict.Admitted {
		return nil
	}
	refused := charges[max(0, slices.IndexFunc(charges, func(c limiter.Charge) bool { return c.Key == verdict.Key }))]
	return budgetExceeded(refused.Budget, verdict, refused.Tokens)
}
