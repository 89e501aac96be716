package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/gateway/batch"
	"github.com/sluice/sluice/gateway/compile"
	"github.com/sluice/sluice/limiter"
)

// run is one trip to an engine. Identical calls in flight share one, and it is
// cancelled when the last who wants it has left.
type run struct {
	key    runKey
	cancel context.CancelFunc
	wanted int // guarded by runs.mu

	// done is closed once the rest is set.
	done    chan struct{}
	answer  Answer
	refusal *Refusal
}

// runKey is equal for calls that must get the same answer.
type runKey struct {
	offering  *offering
	tool      *Tool
	caller    Fingerprint
	arguments [sha256.Size]byte
}

// runs holds those in flight. The zero value is ready for use.
type runs struct {
	mu      sync.Mutex
	byKey   map[runKey]*run
	running sync.WaitGroup
	batches batch.Batches
}

// join returns the run for a key. If it is new, so is the context, and the caller must carry it out.
func (rs *runs) join(ctx context.Context, key runKey) (r *run, runCtx context.Context) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r = rs.byKey[key]; r == nil {
		r = &run{key: key, done: make(chan struct{})}
		runCtx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
		if rs.byKey == nil {
			rs.byKey = map[runKey]*run{}
		}
		rs.byKey[key] = r
		rs.running.Add(1)
	}
	r.wanted++
	return r, runCtx
}

func (rs *runs) leave(r *run) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r.wanted--; r.wanted == 0 {
		rs.forget(r)
		r.cancel()
	}
}

func (rs *runs) finish(r *run) {
	rs.mu.Lock()
	rs.forget(r)
	rs.mu.Unlock()
	close(r.done)
	rs.running.Done()
}

func (rs *runs) forget(r *run) {
	if rs.byKey[r.key] == r {
		delete(rs.byKey, r.key)
	}
}

// runOnEngine gets the call its answer, or a handle to wait for it with.
func (c *Call) runOnEngine(ctx context.Context, breaker limiter.Breaker, admitted limiter.Verdict) error {
	g := c.gateway
	r, runCtx := g.runs.join(ctx, runKey{c.offering, c.tool, c.request.Caller.Fingerprint(), sha256.Sum256(c.request.Arguments)})
	carryOut := func(runCtx context.Context) {
		defer g.runs.finish(r)
		end := c.stage(runCtx, "sluice.engine")
		answer, err := c.execute(runCtx)
		end(err)
		c.report(runCtx, breaker, admitted, outcome(err))
		if r.answer = answer; err != nil {
			r.refusal = c.refusal(err)
		}
	}
	switch {
	case runCtx == nil:
		c.report(ctx, breaker, admitted, limiter.Unknown)
	case c.maySlice():
		go carryOut(runCtx)
	default:
		// With no slice to end, the run needs no goroutine of its own.
		stayed := true
		watched := &lazyContext{build: func() (context.Context, context.CancelFunc) {
			if stayed = ctx.Err() == nil; !stayed { // AfterFunc would be too late to keep the statement from the engine
				g.runs.leave(r)
				return runCtx, func() {}
			}
			stop := context.AfterFunc(ctx, func() { g.runs.leave(r) })
			return runCtx, func() { stayed = stop() }
		}}
		carryOut(watched)
		if watched.stop(); stayed {
			g.runs.leave(r)
		}
		return c.take(r.answer, r.refusal)
	}

	finished, err := c.await(ctx, r.done, 0)
	if err == nil && !finished {
		return c.postpone(r) // which takes over this call's interest in the run
	}
	g.runs.leave(r)
	if err != nil {
		return err
	}
	return c.take(r.answer, r.refusal)
}

// take makes a run's outcome the call's. Others may share it, so the refusal is copied.
func (c *Call) take(answer Answer, refusal *Refusal) error {
	if c.answer = answer; refusal != nil {
		return new(*refusal)
	}
	return nil
}

// report is best effort: one that is lost only delays the breaker.
func (c *Call) report(ctx context.Context, breaker limiter.Breaker, admitted limiter.Verdict, outcome limiter.Outcome) {
	if breaker.Threshold > 0 {
		_ = c.gateway.Limiter.Report(context.WithoutCancel(ctx), breaker, admitted, outcome)
	}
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

// recovered, when deferred, turns a panic into an error.
func recovered(err *error) {
	if fault := recover(); fault != nil {
		*err = fmt.Errorf("panic: %v\n%s", fault, debug.Stack())
	}
}

// execute is the queue and the run.
func (c *Call) execute(ctx context.Context) (_ Answer, err error) {
	defer recovered(&err)
	grant := c.grant()
	if grant.role, err = c.role(); err != nil {
		return Answer{}, err
	}
	grant.slot = &slot{call: c}
	if err := grant.slot.Acquire(ctx); err != nil {
		return Answer{}, err
	}
	defer grant.slot.Release()

	limited := lazyTimeout(ctx, c.gateway.Timeout)
	defer limited.stop()
	if grant.Relations, err = c.relations(limited); err != nil {
		return Answer{}, err
	}
	return c.plan.Run(limited, grant)
}

func (c *Call) grant() *Grant { return &Grant{MaxBytes: maxBytes(c.maxTokens), call: c} }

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
