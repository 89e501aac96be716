package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/gateway/compile"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/limiter"
)

// This file words the pipeline's refusals, each with what the agent should do next.

const (
	// outageWait is the pause suggested when nothing says how long a fault will last.
	outageWait = 2 * time.Second
	pullWait   = 15 * time.Second
)

func rateExceeded(rate limiter.Rate, wait time.Duration) *Refusal {
	// FLUID prints the window as a Python float, and consumers match on that.
	window := strconv.FormatFloat(rate.Window.Seconds(), 'f', -1, 64)
	if !strings.Contains(window, ".") {
		window += ".0"
	}
	allowance := fmt.Sprintf("%d calls per %ss", rate.Limit, window)
	r := Refuse(RateLimitExceeded, "The limit of "+allowance+forScope(rate.Key)+" is used up.")
	r.Reason = string(rateUsedUp) + " (" + allowance + ")"
	return r.retryIn(wait)
}

// forScope says whose limit it is, when it is one of the operator's quotas.
func forScope(key string) string {
	if scope := quota.Scope(key); scope != "" {
		return " for " + scope
	}
	return ""
}

func policyDenied(reason contracts.Reason, c *Caller) *Refusal {
	ground := groundOf(reason)
	r := Refuse(AgentPolicyDenied, ground.Cause, ground.Remedy)
	r.Reason = string(reason)
	value := map[string]string{"jurisdiction": c.Jurisdiction, "model": c.Model, "use_case": c.UseCase}[ground.about]
	if reason == contracts.MissingModel || reason == contracts.MissingUseCase {
		r.Instructions = []string{howToSupply(ground.about, c)}
	} else if value != "" {
		r.Message = fmt.Sprintf("%s, %q.", strings.TrimSuffix(ground.Cause, "."), value)
	}
	return r
}

func howToSupply(attribute string, c *Caller) string {
	if c.Trust == contracts.Declared {
		return fmt.Sprintf("Ask the user to declare %[1]s under capabilities.experimental.fluid in their MCP client, or to add --as %[1]s=VALUE to the sluice command.", attribute)
	}
	return howToProve(attribute, c)
}

func howToProve(attribute string, c *Caller) string {
	if c.Trust == contracts.Authenticated {
		return fmt.Sprintf("Ask the user for a token with a claim that is mapped to %s.", attribute)
	}
	return fmt.Sprintf("Ask the user to add --as %s=VALUE to the sluice command, or to have the gateway verify tokens over HTTP.", attribute)
}

func identityMissing(attribute string, c *Caller) *Refusal {
	return Refuse(RowFilterIdentityMissing,
		fmt.Sprintf("Rows are filtered by the caller's %s, and you have no verified one that the filter accepts. What a client declares about itself does not count.", attribute),
		howToProve(attribute, c))
}

func unknownTool(name string, offered []string) *Refusal {
	r := Refuse(ToolNotAllowed, fmt.Sprintf("This server has no tool %q.", name), "Use one of: "+strings.Join(offered, ", ")+".")
	r.recordedReason = string(contracts.ToolNotAllowed)
	return r
}

func circuitOpen(wait time.Duration) *Refusal {
	r := Refuse(CircuitOpen, "The engine has been unreachable, so calls to it are paused.")
	r.recordedReason = "circuit-open"
	return r.retryIn(wait)
}

func budgetExceeded(budget limiter.Budget, v limiter.Verdict, tokens int64) *Refusal {
	left := max(0, budget.Limit-v.Used)
	r := Refuse(TokenBudgetExceeded, fmt.Sprintf("%d of the %d tokens a day%s are left, too few for this answer.", left, budget.Limit, forScope(budget.Key)))
	r.Reason = fmt.Sprintf("%s (would consume %d > %d maxTokensPerDay)", budgetSpent, v.Used+tokens, budget.Limit)
	if left >= smallestAnswer {
		r.Instructions = append(r.Instructions, narrowIt)
	}
	if v.RetryAfter > 0 {
		r.Instructions = append(r.Instructions, waitAndRepeat)
	}
	if len(r.Instructions) == 0 {
		r.Instructions = []string{tellOperator}
	}
	return r.retryIn(v.RetryAfter)
}

// tooLarge takes the tokens that the answer had reached when it was given up.
func tooLarge(tokens, limit int64, smaller *NextCall) *Refusal {
	r := Refuse(TokenBudgetExceeded, fmt.Sprintf("The answer is larger than the %d tokens that one call may return.", limit))
	r.Reason = string(pastTheCap)
	r.recordedReason = fmt.Sprintf("per-request-token-cap-exceeded (%d > %d)", tokens, limit)
	if smaller != nil {
		r.NextCall = smaller
		r.Instructions = []string{groundOf(pastTheCap).Remedy, narrowIt}
	}
	return r
}

func overloaded() *Refusal {
	return Refuse(Overloaded, "Too many calls are waiting for this engine.").retryIn(time.Second)
}

func limiterUnavailable(cause error) *Refusal {
	r := Refuse(LimiterUnavailable, "The gateway cannot check its limits just now.")
	r.detail = cause.Error()
	return r.retryIn(outageWait)
}

func auditUnavailable() *Refusal {
	return Refuse(AuditUnavailable, "The call could not be recorded, so its answer is withheld.").retryIn(outageWait)
}

func policyUnconfirmed(cause error) *Refusal {
	r := Refuse(AuditUnavailable, "The gateway cannot confirm that its policies are current.")
	r.detail = cause.Error()
	return r.retryIn(outageWait)
}

func internalError() *Refusal {
	return Refuse(InternalError, "The gateway failed.")
}

// refusal is the one place where an error becomes words for a caller. The text
// of an error of any other type than these goes no further than the log.
func (c *Call) refusal(err error) *Refusal {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r
	}
	if failure, ok := errors.AsType[*drivers.Error](err); ok {
		return c.engineRefusal(failure)
	}
	if large, ok := errors.AsType[*TooLarge](err); ok {
		return tooLarge(int64(large.Bytes/bytesPerToken), c.maxTokens, large.Smaller)
	}
	if fault, ok := errors.AsType[*compile.Error](err); ok {
		return Refuse(QueryValidationError, fault.Message, "Call describe to see what you may use.")
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return c.timedOut()
	case errors.Is(err, context.Canceled):
		return Refuse(Cancelled, "The call was cancelled before it finished.")
	default:
		c.gateway.Log.Error("call failed", "request_id", c.id, "tool", c.name, "error", err)
		return internalError()
	}
}

func (c *Call) timedOut() *Refusal {
	return Refuse(QueryTimeout, fmt.Sprintf("The query was stopped after %s.", c.gateway.Timeout))
}

func (c *Call) engineRefusal(failure *drivers.Error) *Refusal {
	switch failure.Class {
	case drivers.Invalid:
		return Refuse(QueryValidationError, failure.Message,
			"Check that each filter value suits its column's type, which describe shows.",
			"If the values are right, the contract's expression is at fault: tell the user.")
	case drivers.Timeout:
		return c.timedOut()
	case drivers.TooLarge:
		if failure.OneRow {
			return tooLarge(c.maxTokens+1, c.maxTokens, nil)
		}
		return Refuse(QueryValidationError, failure.Message, narrowIt)
	case drivers.Unavailable:
		return Refuse(EngineUnavailable, failure.Message).retryIn(outageWait)
	case drivers.Missing:
		r := Refuse(PullPending, "The data is not there yet, which does not mean that it is empty.")
		r.Missing, r.detail = failure.Message, failure.Message
		return r.retryIn(pullWait)
	case drivers.BadSource:
		r := Refuse(UnsupportedBindingError, failure.Message)
		hides := func(e *Entry) bool { return c.View(e).Treatment(failure.Column) == contracts.Hidden }
		if failure.Column != "" && slices.ContainsFunc(c.plan.Exposes, hides) {
			r.Message, r.detail = failure.Unnamed, failure.Message
		}
		return r
	default:
		return Refuse(EngineUnavailable, failure.Message, "Try once more. If it fails again, tell the user and give them the request_id.")
	}
}
