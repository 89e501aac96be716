package gateway

import (
	"context"
	"slices"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/limiter"
)

const (
	bytesPerToken = 4
	// largestRequestCap bounds one answer's memory (256 MB), whatever a contract allows.
	largestRequestCap = 64 << 20
	// smallestAnswer is fewer tokens than any result has. A budget with less
	// left is refused before the engine does any work.
	smallestAnswer = 16
)

func (c *Call) tokens() int64 {
	if c.pending {
		return 0
	}
	return max(1, int64(len(c.answer.Text))/bytesPerToken)
}

// maxBytes is the longest text that counts as no more than so many tokens.
func maxBytes(tokens int64) int { return int(tokens+1)*bytesPerToken - 1 }

// requestCap is the lowest of the exposes' caps.
func requestCap(exposes []*Entry) int64 {
	if len(exposes) == 0 {
		return contracts.DefaultTokensPerRequest
	}
	limit := int64(largestRequestCap)
	for _, e := range exposes {
		limit = min(limit, e.RequestCap())
	}
	return limit
}

// callerKey names a verified subject. Everyone else shares one key, since a
// caller who picks its own name could pick a new one for each call.
func (c *Call) callerKey() string {
	if key := c.request.Caller.derived().key; key != "" {
		return key
	}
	// The ports of a catalog share its count, or each would add to what one caller may have.
	if port := c.gateway.Catalog().Port(); port != nil {
		return "port:" + port[0].key
	}
	return "catalog"
}

// queueKey also tells unverified callers apart, by address. A place in the
// queue is a matter of fairness only, so that need not be proof.
func (c *Call) queueKey() string {
	if subject := c.request.Caller.derived().subject; subject != "" {
		return subject
	}
	return c.request.Origin.Address
}

// selectors are what the operator's quotas choose calls by.
// A resource counts as the tool that shows the same.
func (c *Call) selectors() quota.Call {
	if c.offering.tools[c.tool.Name] == nil {
		return c.selectorsFor("")
	}
	return c.selectorsFor(c.tool.Name)
}

func (c *Call) selectorsFor(tool string) quota.Call {
	caller, proved := c.request.Caller, c.request.Caller.derived()
	return quota.Call{Subject: proved.subject, Tenant: proved.tenant, Model: caller.Model, Verified: caller.Trust != contracts.Declared, Tool: tool}
}

func (e *Entry) selector() quota.Expose { return quota.Expose{Product: e.Product.ID, ID: e.ID} }

func (c *Call) ownRate() []limiter.Rate {
	rate := c.gateway.Rate
	if rate.Limit <= 0 {
		return nil
	}
	rate.Key += c.callerKey()
	return []limiter.Rate{rate}
}

func (c *Call) takeRate(ctx context.Context) error {
	return c.takeRates(ctx, c.gateway.Quotas.AppendRates(c.ownRate(), c.selectors(), quota.Expose{}))
}

// takeExposeRates follows the gates, so that a caller who may not read an expose cannot use up its calls.
func (c *Call) takeExposeRates(ctx context.Context) error {
	var rates []limiter.Rate
	for _, e := range c.plan.Exposes {
		rates = c.gateway.Quotas.AppendRates(rates, c.selectors(), e.selector())
	}
	return c.takeRates(ctx, rates)
}

func (c *Call) takeRates(ctx context.Context, rates []limiter.Rate) error {
	if len(rates) == 0 {
		return nil
	}
	end := c.stage(ctx, "sluice.limiter.rate")
	verdict, err := c.gateway.Limiter.Take(ctx, rates)
	end(err)
	if err != nil {
		return limiterFailure(ctx, err)
	}
	if verdict.Admitted {
		return nil
	}
	refused := rates[max(0, slices.IndexFunc(rates, func(r limiter.Rate) bool { return r.Key == verdict.Key }))]
	return rateExceeded(refused, verdict.RetryAfter)
}

func limiterFailure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return limiterUnavailable(err)
}

// budget is a budget that a call spends from.
type budget struct {
	limiter.Budget
	// expose is the place in the plan of the expose whose share it pays for, or wholeAnswer.
	expose int
}

const wholeAnswer = -1

// OwnBudget is the contract's maxTokensPerDay, if it has one.
func (e *Entry) OwnBudget() []limiter.Budget { return e.ownBudget }

// quotasOn returns the rules whose budgets a tool can spend from.
func (c *Call) quotasOn(tool *Tool) quota.Rules {
	if !tool.Unmetered {
		return c.gateway.Quotas
	}
	return slices.DeleteFunc(slices.Clone(c.gateway.Quotas), func(r quota.Rule) bool { return r.Tool != tool.Name })
}

func (c *Call) findBudgets() {
	add := func(expose int, limits Limits, e quota.Expose) {
		limits.addBudgets(c.quotasOn(c.tool), c.selectors(), e)
		if c.plan.continues != "" { // or a slow call would escape its own tool's budgets
			limits.addBudgets(c.gateway.Quotas, c.selectorsFor(c.plan.continues), e)
		}
		for _, b := range limits.Budgets {
			c.budgets = append(c.budgets, budget{b, expose})
		}
	}
	add(wholeAnswer, Limits{}, quota.Expose{})
	for i, e := range c.plan.Exposes {
		add(i, Limits{Budgets: e.OwnBudget()}, e.selector())
	}
}

// checkLimits asks the breaker and the budgets before the engine does any work.
func (c *Call) checkLimits(ctx context.Context, breaker limiter.Breaker) (limiter.Verdict, error) {
	c.findBudgets()
	var budgets []limiter.Budget
	for _, b := range c.budgets {
		if !slices.Contains(budgets, b.Budget) {
			budgets = append(budgets, b.Budget)
		}
	}
	if len(budgets) == 0 && breaker.Threshold <= 0 {
		return limiter.Verdict{Admitted: true}, nil
	}
	end := c.stage(ctx, "sluice.limiter.check")
	verdict, err := c.gateway.Limiter.Check(ctx, breaker, budgets, smallestAnswer)
	end(err)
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
	for _, b := range c.budgets {
		tokens := c.tokens()
		if b.expose != wholeAnswer {
			tokens = share(tokens, b.expose, len(c.plan.Exposes))
		}
		// Two products' exposes of one name can fall under one quota.
		if i := slices.IndexFunc(charges, func(c limiter.Charge) bool { return c.Key == b.Key }); i >= 0 {
			charges[i].Tokens += tokens
		} else {
			charges = append(charges, limiter.Charge{Budget: b.Budget, Tokens: tokens})
		}
	}
	if len(charges) == 0 {
		return nil
	}
	end := c.stage(ctx, "sluice.limiter.charge")
	verdict, err := c.gateway.Limiter.Charge(ctx, charges)
	end(err)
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
