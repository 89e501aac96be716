package gateway

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/gateway/compile"
	"github.com/sluice/sluice/limiter"
)

// serve is the pipeline. The transport has identified the caller; what follows is
//
//	rate limit → plan → policy and tool gates → breaker → budget check →
//	queue → run → size cap → budget charge → record → answer
func (g *Gateway) serve(ctx context.Context, name string, tool *Tool, req Request) Result {
	c := &Call{gateway: g, name: name, tool: tool, request: req, id: newRequestID(), started: time.Now()}
	ctx, span := c.startSpan(ctx)

	var refusal *Refusal
	if err := c.decide(ctx); err != nil {
		refusal = c.refusal(err)
	}
	// A caller who has left is recorded all the same.
	record := c.record(refusal)
	refusal = c.commit(context.WithoutCancel(ctx), record, refusal)
	endSpan(span, record, refusal)
	c.observe(refusal)

	if refusal != nil {
		return refusal.result(name, c.id)
	}
	return Result{Text: c.answer.Text}
}

// decide takes a call as far as a charged answer.
func (c *Call) decide(ctx context.Context) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("panic: %v\n%s", fault, debug.Stack())
		}
	}()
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
	if err := c.takeExposeRates(ctx); err != nil {
		return err
	}
	if planErr != nil {
		return planErr
	}
	c.maxTokens = requestCap(c.plan.Exposes)
	if err := c.runBehindBreaker(ctx); err != nil {
		return err
	}
	if c.tokens() > c.maxTokens {
		return &TooLarge{Bytes: len(c.answer.Text)}
	}
	if err := ctx.Err(); err != nil {
		return err // nobody is left to take the answer, so it is not charged
	}
	return c.charge(context.WithoutCancel(ctx))
}

// passGates applies each expose's policy, and resolves its row filter.
func (c *Call) passGates() error {
	caller := c.request.Caller
	if c.gateway.registry.turnedOff[c.tool.Name] {
		return policyDenied(contracts.ToolNotAllowed, caller)
	}
	for _, e := range c.plan.Exposes {
		if reason := c.decision(e, c.tool.Name); reason != contracts.Allowed {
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
	err = c.run(ctx)
	if breaker.Threshold > 0 {
		// A report that is lost only delays the breaker, so it fails no call.
		_ = c.gateway.Limiter.Report(context.WithoutCancel(ctx), breaker, admitted, outcome(err))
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

// outcome keeps a caller's bad or slow query from counting against the engine.
func outcome(err error) limiter.Outcome {
	failure, fromEngine := errors.AsType[*drivers.Error](err)
	switch {
	case fromEngine && failure.Class == drivers.Unavailable:
		return limiter.Outage
	case err == nil || fromEngine && failure.Class != drivers.Timeout:
		return limiter.Healthy
	default:
		return limiter.Unknown
	}
}

func (c *Call) run(ctx context.Context) (err error) {
	grant := &Grant{MaxBytes: maxBytes(c.maxTokens), call: c}
	if c.tool.ReadsRows {
		if err := c.awaitSlot(ctx); err != nil {
			return err
		}
		defer c.connection.queue.Release()

		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.gateway.Timeout)
		defer cancel()
		if grant.Relations, err = c.relations(ctx); err != nil {
			return err
		}
	}
	c.answer, err = c.plan.Run(ctx, grant)
	return err
}

func (c *Call) awaitSlot(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, c.gateway.Timeout)
	defer cancel()
	if err := c.connection.queue.Acquire(waiting, c.queueKey()); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return overloaded()
	}
	return nil
}

func (c *Call) relations(ctx context.Context) ([]compile.Relation, error) {
	relations := make([]compile.Relation, len(c.plan.Exposes))
	for i, e := range c.plan.Exposes {
		location, err := e.Locate()
		if err != nil {
			return nil, err
		}
		layout, err := e.layout(ctx, location, c.View(e))
		if err != nil {
			return nil, err
		}
		relations[i] = compile.Relation{Layout: layout, Filter: c.filters[i]}
	}
	return relations, nil
}
