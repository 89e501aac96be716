// Package redis is a limiter that replicas share through one Redis primary.
package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"golang.org/x/sync/singleflight"

	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/memory"
)

// Limiter implements limiter.Limiter. Each one counts as a replica.
type Limiter struct {
	link *link
	// local stands in for rates and breakers while Redis is unavailable. It is
	// never asked about a budget.
	local    *memory.Limiter
	rebuilds singleflight.Group

	// ctx ends on Close, and mu keeps a worker from starting after that.
	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex
	workers sync.WaitGroup
}

var _ limiter.Limiter = (*Limiter)(nil)

// go-redis would print a line for each failed dial, twice a second through an outage.
func init() { logging.Disable() }

// New fails only for a bad Config. It connects in the background: Ping tells how that went.
func New(config Config) (*Limiter, error) {
	return open(config, windowScript+stateScript+batchScript)
}

func open(config Config, script string) (*Limiter, error) {
	options, err := config.options()
	if err != nil {
		return nil, err
	}
	watched, err := simplelru.NewLRU[key, struct{}](maxWatched, nil)
	if err != nil {
		return nil, err
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	l := &Limiter{
		local: memory.New(nil, time.Now),
		link: &link{
			config:   config,
			client:   goredis.NewUniversalClient(options),
			script:   goredis.NewScript(script),
			replica:  rand.Text(),
			wake:     make(chan struct{}, 1),
			request:  request{positions: map[key]uint32{}},
			watched:  watched,
			advances: advances{accounts: map[key]*account{}},
		},
	}
	l.link.view.Store(&view{})
	l.link.replicas.Store(1)
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.workers.Go(func() { l.link.run(l.ctx) })
	return l, nil
}

// Ping returns nil if Redis runs the limiter's script and accepts its writes.
func (l *Limiter) Ping(ctx context.Context) error {
	_, err := l.link.do(ctx, &op{kind: opCheck})
	return err
}

// EvictionPolicy is the server's maxmemory-policy. It is read with INFO, since hosted servers forbid CONFIG.
func (l *Limiter) EvictionPolicy(ctx context.Context) (string, error) {
	info := goredis.NewInfoCmd(ctx, "info", "memory")
	if err := l.link.client.Process(ctx, info); err != nil {
		return "", errors.New(l.link.config.redact(err.Error()))
	}
	return info.Item("Memory", "maxmemory_policy"), nil
}

// Close fails the calls in progress and ends the connections. The other replicas
// stop counting this one a few seconds later.
func (l *Limiter) Close() error {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	l.workers.Wait()
	return l.link.client.Close()
}

// Take implements limiter.Limiter.
func (l *Limiter) Take(ctx context.Context, rates []limiter.Rate) (limiter.Verdict, error) {
	if len(rates) == 0 {
		return limiter.Verdict{Admitted: true}, nil
	}
	items := make([]item, 0, 4)
	for _, rate := range rates {
		items = include(items, rateItem(rate))
	}
	if _, paid := l.link.advances.draw(items); paid {
		return limiter.Verdict{Admitted: true}, nil
	}
	take := &op{kind: opTake, items: slices.Clone(items)}
	r, err := l.link.do(ctx, take)
	if !errors.Is(err, ErrUnavailable) {
		return take.verdict(r), err
	}
	shares, replicas := slices.Clone(rates), l.link.replicas.Load()
	for i, rate := range rates {
		shares[i].Limit = min(rate.Limit, max(rate.Limit/replicas, 1))
	}
	return l.local.Take(ctx, shares)
}

func rateItem(rate limiter.Rate) item {
	return item{key: key{rateSpace, rate.Key, rate.Window}, limit: float64(rate.Limit), amount: micros(rate.Window)}
}

// include adds an item. One whose key is there already can only lower its limit.
func include(items []item, it item) []item {
	for i, other := range items {
		if other.key == it.key {
			items[i].limit = min(other.limit, it.limit)
			return items
		}
	}
	return append(items, it)
}

func (o *op) verdict(r result) limiter.Verdict {
	verdict := limiter.Verdict{
		Admitted:    r.code == admitted || r.code == probe,
		Probe:       r.code == probe,
		BreakerOpen: r.code == breakerOpen,
		Used:        int64(r.used),
	}
	if r.epochs != "" {
		verdict.Receipt = limiter.Receipt{Epoch: r.epochs, At: int64(r.at)}
	}
	if !math.IsInf(r.wait, 1) {
		verdict.RetryAfter = time.Duration(r.wait) * time.Microsecond
	}
	if verdict.BreakerOpen {
		verdict.Key = o.key.name
	} else if r.position > 0 && r.position <= len(o.items) {
		verdict.Key = o.items[r.position-1].key.name
	}
	return verdict
}

// Check implements limiter.Limiter. Right after a Take it needs no round trip to admit.
func (l *Limiter) Check(ctx context.Context, breaker limiter.Breaker, budgets []limiter.Budget, need int64) (limiter.Verdict, error) {
	if need < 0 {
		return limiter.Verdict{}, limiter.ErrNegative
	}
	if breaker.Threshold <= 0 && len(budgets) == 0 || l.link.view.Load().admits(breaker, budgets, need) {
		return limiter.Verdict{Admitted: true}, nil
	}
	check := &op{kind: opCheck}
	if breaker.Threshold > 0 {
		check = breakerOp(opCheck, breaker)
	}
	for _, budget := range budgets {
		check.items = include(check.items, budgetItem(budget, need))
	}
	verdict, err := l.decide(ctx, check)
	if len(budgets) == 0 && errors.Is(err, ErrUnavailable) {
		return l.local.Check(ctx, breaker, nil, 0)
	}
	return verdict, err
}

func breakerOp(kind kind, breaker limiter.Breaker) *op {
	return &op{
		kind: kind,
		key:  key{space: breakerSpace, name: breaker.Key},
		args: [3]float64{micros(breaker.Cooldown), float64(breaker.Threshold), micros(breaker.Window)},
	}
}

// Report implements limiter.Limiter. Only an outage or a probe makes a round trip.
func (l *Limiter) Report(ctx context.Context, breaker limiter.Breaker, admitted limiter.Verdict, outcome limiter.Outcome) error {
	if !breaker.Heeds(admitted, outcome) {
		return nil
	}
	kind := opProbeAbandoned
	switch {
	case !admitted.Probe:
		kind = opOutage
	case outcome == limiter.Outage:
		kind = opProbeFailed
	case outcome == limiter.Healthy:
		kind = opProbePassed
	}
	_, err := l.link.do(ctx, breakerOp(kind, breaker))
	if errors.Is(err, ErrUnavailable) {
		return l.local.Report(ctx, breaker, admitted, outcome)
	}
	return err
}
