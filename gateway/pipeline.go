package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/limiter"
)

// serve is the pipeline. The transport has identified the caller; what follows is
//
//	rate limit → plan → policy and tool gates → breaker → budget check →
//	queue → run → size cap → budget charge → record → answer
func (c *Call) serve(ctx context.Context) Result {
	ctx, span := c.startSpan(ctx)
	var refusal *Refusal
	if err := c.decide(ctx); err != nil {
		refusal = c.refusal(err)
	}
	// A caller who has left is recorded all the same.
	ctx = context.WithoutCancel(ctx)
	record := c.record(refusal)
	refusal = c.commit(ctx, record, refusal)
	c.endSpan(span, record, refusal)
	c.observe(refusal)

	if refusal != nil {
		return refusal.result(c.name, c.id)
	}
	if c.delivered != nil {
		c.delivered(ctx)
	}
	return Result{Text: c.answer.Text, Input: c.input}
}

// decide takes a call as far as a charged answer.
func (c *Call) decide(ctx context.Context) (err error) {
	defer recovered(&err)
	if c.unconfirmed != nil {
		return policyUnconfirmed(c.unconfirmed)
	}
	if err := c.takeRate(ctx); err != nil {
		return err
	}
	var planErr error
	c.plan, planErr = c.tool.Plan(c, c.request.Arguments)
	if c.plan.Exposes == nil {
		c.plan.Exposes = c.Catalog().Port()
	}
	if err := c.passGates(); err != nil {
		return err
	}
	for _, gate := range c.plan.Gates {
		if err := gate(ctx); err != nil {
			return err
		}
	}
	if err := c.takeExposeRates(ctx); err != nil {
		return err
	}
	if planErr != nil {
		return planErr
	}
	c.maxTokens = requestCap(c.plan.Exposes)
	if err := c.runBehindBreaker(ctx); err != nil || c.pending {
		return err
	}
	if c.tokens() > c.maxTokens {
		return &TooLarge{Bytes: len(c.answer.Text)}
	}
	if err := ctx.Err(); err != nil {
		return err // nobody is left to take the answer, so it is not charged
	}
	if err := c.gateway.Control.Confirm(ctx); err != nil {
		return policyUnconfirmed(err)
	}
	if c.gateway.Suspends(c.request.Caller) { // while it ran
		return policyDenied(Suspended, c.request.Caller)
	}
	return c.charge(context.WithoutCancel(ctx))
}

// passGates applies the operator's decisions and each expose's policy, and resolves its row filter.
func (c *Call) passGates() error {
	caller, tool := c.request.Caller, cmp.Or(c.plan.continues, c.tool.Name)
	if c.gateway.Suspends(c.request.Caller) {
		return policyDenied(Suspended, caller)
	}
	if c.offering.turnedOff[c.tool.Name] || c.offering.turnedOff[tool] {
		return policyDenied(contracts.ToolNotAllowed, caller)
	}
	for _, e := range c.plan.Exposes {
		if reason := c.decision(e, tool); reason != contracts.Allowed {
			return policyDenied(reason, caller)
		}
	}
	if !c.tool.ReadsRows {
		return nil
	}
	for _, e := range c.plan.Exposes {
		filter, err := e.RowFilter(&caller.Caller)
		if missing, ok := errors.AsType[*contracts.MissingIdentityError](err); ok {
			return identityMissing(missing.Attribute, caller)
		} else if err != nil {
			return err
		}
		c.filters = append(c.filters, filter)
	}
	return nil
}

func (c *Call) runBehindBreaker(ctx context.Context) error {
	var breaker limiter.Breaker
	if c.tool.ReadsRows {
		if err := c.connect(); err != nil {
			return err
		}
		breaker = c.gateway.Breaker
		breaker.Key = c.connection.name
	}
	admitted, err := c.checkLimits(ctx, breaker)
	if err != nil {
		return err
	}
	if c.tool.ReadsRows {
		return c.runOnEngine(ctx, breaker, admitted)
	}
	if c.tool.Job {
		return c.runAsJob(ctx)
	}
	c.answer, err = c.plan.Run(ctx, c.grant())
	if input, asks := errors.AsType[*InputRequest](err); asks {
		c.input, c.pending, c.note.Reason = input, true, "input-required"
		return nil
	}
	return err
}

// connect finds the one engine connection that the call's exposes share.
func (c *Call) connect() error {
	for _, e := range c.plan.Exposes {
		location, err := e.Locate()
		if err != nil {
			return err
		}
		if c.connection != nil && c.connection != location.conn {
			return Refuse(QueryValidationError,
				fmt.Sprintf("The exposes %s and %s are on different engines, so one call cannot read both.", c.plan.Exposes[0].ID, e.ID),
				"Read each in a call of its own, and combine the answers.")
		}
		c.connection = location.conn
	}
	if c.connection == nil {
		return Refuse(QueryValidationError, "The call reads no expose.", "Name an expose to read.")
	}
	return nil
}
