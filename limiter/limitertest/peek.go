package limitertest

import (
	"slices"
	"time"

	"github.com/sluice/sluice/limiter"
)

func (w *world) wantLevels(rates []limiter.Rate, budgets []limiter.Budget, want ...limiter.Level) {
	w.Helper()
	got, err := w.Limiter.Peek(w.Context(), rates, budgets)
	w.ok(err)
	if !slices.Equal(got, want) {
		w.Fatalf("got %+v, want %+v", got, want)
	}
}

var peekTests = map[string]func(*world){
	"a peek shows what counts and for how long, and counts nothing": func(w *world) {
		rates, budgets := []limiter.Rate{perMinute("idle", 1), perMinute("a", 3)}, []limiter.Budget{orders, people}
		for range 2 {
			w.take(rates[1])
			w.advance(10 * time.Second)
		}
		w.charge(spend(orders, 30))
		for range 3 {
			w.wantLevels(rates, budgets,
				limiter.Level{}, limiter.Level{Used: 2, SomeFreed: 40 * time.Second, AllFreed: 50 * time.Second},
				limiter.Level{Used: 30, SomeFreed: day, AllFreed: day}, limiter.Level{})
		}
		w.want(w.take(rates...), admitted)
		w.advance(time.Hour)
		w.charge(spend(orders, 70))
		w.wantLevels(rates[1:], budgets[:1], limiter.Level{}, limiter.Level{Used: 100, SomeFreed: day - time.Hour, AllFreed: day})
		w.wantLevels(nil, nil)
	},
	"a peek passes over what was refunded": func(w *world) {
		charges := []limiter.Charge{spend(orders, 30)}
		w.refund(w.charge(charges...), charges...)
		w.wantLevels(nil, []limiter.Budget{orders}, limiter.Level{})
		w.advance(time.Hour)
		w.charge(spend(orders, 5))
		w.wantLevels(nil, []limiter.Budget{orders}, limiter.Level{Used: 5, SomeFreed: day, AllFreed: day})
	},
	"a peek at a lost budget reads the ledger": func(w *world) {
		w.charge(spend(orders, 30))
		w.ledger.Record(w.now, spend(orders, 30))
		w.advance(time.Hour)
		w.lose()
		w.wantLevels(nil, []limiter.Budget{orders}, limiter.Level{Used: 30, SomeFreed: day - time.Hour, AllFreed: day - time.Hour})
	},
}
