package redis

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/limiter/pace"
)

var (
	//go:embed window.lua
	windowScript string
	//go:embed state.lua
	stateScript string
	//go:embed batch.lua
	batchScript string
)

const (
	// batchTimeout is how long the first calls of an outage wait. Later ones do not.
	batchTimeout = 2 * time.Second
	// maxBatch keeps a script call, during which Redis serves nobody else, to a few milliseconds.
	maxBatch = 512
	// heartbeatEvery is how often a replica has itself counted, or tries a Redis that is down.
	heartbeatEvery = 500 * time.Millisecond
)

var (
	// ErrUnavailable is wrapped by the error of a call that needs Redis while it
	// cannot be reached, or refuses the login or the script.
	ErrUnavailable = errors.New("cannot use Redis")
	errClosed      = errors.New("the limiter is closed")
)

// link carries ops to Redis. One batch is out at a time, and the next is
// whatever arrived meanwhile.
type link struct {
	config  Config
	client  goredis.UniversalClient
	script  *goredis.Script
	replica string

	view     atomic.Pointer[view]
	replicas atomic.Int64
	advances advances

	wake    chan struct{}
	pace    pace.Pace
	mu      sync.Mutex
	waiting []*op
	// down is why ops are refused at once. Only a heartbeat is sent while it is set.
	down error

	// The rest belongs to run.
	request      request
	sequence     float64
	watched      *simplelru.LRU[key, struct{}]
	primary      string
	primarySeen  time.Time
	lastReplicas int64
}

// do waits for an op's result. An op whose context ends first may still take effect.
func (k *link) do(ctx context.Context, o *op) (result, error) {
	if err := ctx.Err(); err != nil {
		return result{}, err
	}
	o.done = make(chan error, 1)
	k.mu.Lock()
	err := k.down
	if err == nil {
		k.waiting = append(k.waiting, o)
		k.pace.Arrive()
	}
	k.mu.Unlock()
	if err != nil {
		return result{}, err
	}
	select {
	case k.wake <- struct{}{}:
	default:
	}
	select {
	case err := <-o.done:
		if err != nil {
			return result{}, err
		}
		return o.result, nil
	case <-ctx.Done():
		return result{}, ctx.Err()
	}
}

func (k *link) run(ctx context.Context) {
	defer k.leave(context.WithoutCancel(ctx))
	heartbeats, reviews := time.NewTicker(heartbeatEvery), time.NewTicker(reviewEvery)
	defer heartbeats.Stop()
	defer reviews.Stop()
	k.heartbeat(ctx)
	var batch []*op
	for {
		select {
		case <-ctx.Done():
			return
		case <-heartbeats.C:
			k.heartbeat(ctx)
		case <-reviews.C:
			k.review(ctx)
		case <-k.wake:
			k.pace.Gather()
			k.mu.Lock()
			batch, k.waiting = k.waiting, batch[:0]
			k.mu.Unlock()
			var err error
			for ops := range slices.Chunk(batch, maxBatch) {
				if err == nil {
					err = k.send(ctx, ops)
				}
				answer(ops, err)
			}
			clear(batch)
		}
	}
}

func answer(ops []*op, err error) {
	for _, o := range ops {
		o.done <- err
	}
}

func (k *link) heartbeat(ctx context.Context) {
	beat := &op{kind: opHeartbeat}
	if k.send(ctx, []*op{beat}) != nil {
		return
	}
	// Just after Redis has lost its data, the others have not yet been counted again.
	counted := int64(beat.result.used)
	k.replicas.Store(max(counted, k.lastReplicas))
	k.lastReplicas = counted
	k.setDown(nil)
}

// review renews the advances, and the view while there are any.
func (k *link) review(ctx context.Context) {
	asks := k.advances.review()
	if k.down == nil && len(asks)+len(k.advances.owed)+k.advances.holding > 0 {
		_ = k.exchange(ctx, asks) // a failure takes the link down
	}
}

// leave gives back the advances, unless Redis is away.
func (k *link) leave(ctx context.Context) {
	away := errors.Is(k.down, ErrUnavailable)
	if k.setDown(errClosed); !away && len(k.advances.owed) > 0 {
		_ = k.exchange(ctx, nil) // they then stay counted
	}
}

// setDown fails the ops that wait with a reason, or with nil lets ops through again.
func (k *link) setDown(reason error) {
	k.mu.Lock()
	was := k.down
	k.down = reason
	if reason != nil {
		k.view.Store(&view{})
		k.advances.recallAll()
		answer(k.waiting, reason)
		k.waiting = nil
	}
	k.mu.Unlock()
	switch {
	case was == nil && errors.Is(reason, ErrUnavailable):
		k.config.Logger.Error("calls with a token budget are refused until Redis is back", "error", reason)
	case was != nil && reason == nil:
		k.config.Logger.Info("Redis is back")
	}
}

// send has Redis decide some ops. What this replica holds in advance counts neither against a call nor in a peek.
func (k *link) send(ctx context.Context, ops []*op) error {
	for _, o := range ops {
		if o.kind == opPeekRates || o.kind == opPeekBudgets {
			k.advances.recall(o.items)
		}
	}
	for {
		if err := k.exchange(ctx, ops); err != nil {
			return err
		}
		var refusals []*op
		recalled := false
		for _, o := range ops {
			if at := o.result.position; o.result.code == refused && 0 < at && at <= len(o.items) {
				refusals, recalled = append(refusals, o), k.advances.recall(o.items[at-1:at]) || recalled
			}
		}
		if ops = refusals; !recalled {
			return nil
		}
	}
}

// exchange makes one round trip, which also gives back what is owed and asks for the state of the watched keys.
func (k *link) exchange(ctx context.Context, ops []*op) error {
	next := &view{sent: time.Now(), took: k.view.Load().took, shown: k.watch(ops)}
	var owed []*op
	if ctx.Err() == nil && !errors.Is(k.down, ErrUnavailable) { // or they would be lost with a request that is likely to fail
		owed, k.advances.owed = k.advances.owed, nil
	}
	all := slices.Concat(owed, ops, next.shown)
	k.sequence++
	k.request.begin(k.replica, k.sequence, float64(1+rand.Int64N(1<<52)), float64(time.Since(k.primarySeen).Microseconds()))
	for _, o := range all {
		k.request.add(o)
	}
	if err := k.call(ctx, all); err != nil {
		err = fmt.Errorf("%w: %s", ErrUnavailable, k.config.redact(err.Error()))
		if ctx.Err() != nil {
			err = errClosed
		}
		k.setDown(err)
		return err
	}
	answered := time.Now()
	for _, o := range ops {
		switch o.kind {
		case opTake:
			next.took = answered
		case opAdvanceRate, opAdvanceBudget:
			k.advances.receive(o, next.sent)
		default:
		}
	}
	next.busy = k.advances.holding > 0
	k.view.Store(next)
	return nil
}

func (k *link) call(ctx context.Context, ops []*op) error {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	reply, err := k.script.Run(ctx, k.client, k.request.keys, k.replica, k.primary, k.request.body).Text()
	if err != nil {
		return err
	}
	primary, err := readReply(reply, k.sequence, ops)
	if primary != "" {
		k.primary, k.primarySeen = primary, time.Now()
	}
	return err
}
