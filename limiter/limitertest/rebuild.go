package limitertest

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/limiter"
)

var rebuildTests = map[string]func(*world){
	"a budget starts from its history, in any order": func(w *world) {
		w.ledger.Record(w.now.Add(-time.Hour), spend(orders, 20))
		w.ledger.Record(w.now.Add(time.Hour), spend(orders, 5)) // the end of an hour's total
		w.ledger.Record(w.now.Add(-day), spend(orders, 1000))
		w.ledger.Record(w.now.Add(-day+time.Minute*30), spend(orders, 70))
		w.want(w.charge(spend(orders, 6)), limiter.Verdict{Key: "orders", Used: 95, RetryAfter: 30 * time.Minute})
		w.want(w.charge(spend(orders, 100)), limiter.Verdict{Key: "orders", Used: 95, RetryAfter: day})
	},
	"a history above the limit refuses": func(w *world) {
		w.ledger.Record(w.now, spend(orders, 150))
		w.want(w.checkBudgets(1, orders), limiter.Verdict{Key: "orders", Used: 150, RetryAfter: day})
	},
	"history is read before first use and after a loss, and not between": func(w *world) {
		var reads atomic.Int64
		w.ledger.AfterRead = func(string) error { reads.Add(1); return nil }
		for round := range int64(2) {
			w.together(20, func(int) (limiter.Verdict, error) {
				return w.ledger.Deliver(w.Context(), w.Limiter, w.now, 0, spend(orders, 1))
			})
			w.advance(time.Hour)
			w.wantUsed(orders, 20*(round+1))
			if reads.Load() != round+1 {
				w.Fatalf("%d reads, want %d", reads.Load(), round+1)
			}
			w.lose()
		}
	},
	"a history that fails is an error, not an empty budget": func(w *world) {
		var healed atomic.Bool
		w.ledger.Record(w.now, spend(orders, 90))
		w.ledger.AfterRead = func(string) error {
			if healed.Load() {
				return nil
			}
			return errors.New("no ledger")
		}
		verdict, err := w.Limiter.Charge(w.Context(), []limiter.Charge{spend(orders, 5)})
		if err == nil || !strings.Contains(err.Error(), "no ledger") || verdict.Admitted {
			w.Fatalf("Charge: %+v, %v", verdict, err)
		}
		if verdict, err := w.Limiter.Check(w.Context(), limiter.Breaker{}, []limiter.Budget{orders}, 1); err == nil || verdict.Admitted {
			w.Fatalf("Check: %+v, %v", verdict, err)
		}
		healed.Store(true)
		w.want(w.charge(spend(orders, 5)), admitted)
		w.wantUsed(orders, 95)
	},
	"a slow history holds up no other key, and a caller can leave it": func(w *world) {
		reading, finish := make(chan struct{}), make(chan struct{})
		w.ledger.AfterRead = func(key string) error {
			if key == orders.Key {
				close(reading)
				<-finish
			}
			return nil
		}
		ctx, leave := context.WithCancel(w.Context())
		left := make(chan error)
		go func() {
			_, err := w.Limiter.Check(ctx, limiter.Breaker{}, []limiter.Budget{orders}, 1)
			left <- err
		}()
		<-reading
		w.want(w.charge(spend(people, 1)), admitted)
		w.want(w.take(perMinute("a", 1)), admitted)
		leave()
		if err := <-left; !errors.Is(err, context.Canceled) {
			w.Errorf("the caller who left got %v", err)
		}
		close(finish)
		w.want(w.charge(spend(orders, 1)), admitted)
	},
	"a charge that a rebuild missed is made again, once": func(w *world) {
		charged := w.charge(spend(orders, 60))
		w.lose()
		w.wantUsed(orders, 0)
		w.ledger.Record(w.now, spend(orders, 60))
		confirmed := charged
		for range 2 {
			confirmed = w.confirm(confirmed, spend(orders, 60))
			if !confirmed.Admitted || confirmed.Receipt.Epoch == charged.Receipt.Epoch {
				w.Fatalf("charged %+v, confirmed %+v", charged, confirmed)
			}
			w.wantUsed(orders, 60)
		}
	},
	"a charge that a rebuild missed can be refused": func(w *world) {
		charged := w.charge(spend(orders, 60))
		w.lose()
		w.want(w.charge(spend(orders, 60)), admitted)
		w.ledger.Record(w.now, spend(orders, 60))
		w.want(w.confirm(charged, spend(orders, 60)), limiter.Verdict{Key: "orders", Used: 60, RetryAfter: day})
	},
	"a charge that a rebuild missed is not refunded from another": func(w *world) {
		charged := w.charge(spend(orders, 60))
		w.lose()
		w.charge(spend(orders, 70))
		w.refund(charged, spend(orders, 60))
		w.wantUsed(orders, 70)
	},
	"calls in flight do not slip through rebuilds": (*world).interleaveLosses,
}

// interleaveLosses takes calls through charge, record and confirm in a random
// order, and loses the state three times while the budget fills.
func (w *world) interleaveLosses() {
	type call struct {
		charge   limiter.Charge
		charged  limiter.Verdict
		recorded bool
	}
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 1))
		budget := limiter.Budget{Key: strconv.FormatUint(seed, 10), Limit: 1000}
		var calls [12]call
		var delivered int64
		for step := range 600 {
			if step == 30 || step == 70 || step == 110 {
				w.lose()
				w.checkBudgets(0, budget)
			}
			switch c := &calls[random.IntN(len(calls))]; {
			case !c.charged.Admitted:
				*c = call{charge: spend(budget, 1+random.Int64N(20))}
				c.charged = w.charge(c.charge)
			case !c.recorded:
				w.ledger.Record(w.now, c.charge)
				c.recorded = true
			default:
				if w.confirm(c.charged, c.charge).Admitted {
					delivered += c.charge.Tokens
				}
				*c = call{}
			}
		}
		if delivered > budget.Limit || delivered < budget.Limit/2 {
			w.Fatalf("seed %d: delivered %d of a budget of %d", seed, delivered, budget.Limit)
		}
	}
}
