package limitertest

import (
	"math"
	"time"

	"github.com/sluice/sluice/limiter"
)

const day = limiter.BudgetWindow

var (
	orders = limiter.Budget{Key: "orders", Limit: 100}
	people = limiter.Budget{Key: "people", Limit: 50}
)

func spend(budget limiter.Budget, tokens int64) limiter.Charge {
	return limiter.Charge{Budget: budget, Tokens: tokens}
}

func (w *world) charge(charges ...limiter.Charge) limiter.Verdict {
	w.Helper()
	return w.must(w.Limiter.Charge(w.Context(), charges))
}

func (w *world) confirm(charged limiter.Verdict, charges ...limiter.Charge) limiter.Verdict {
	w.Helper()
	return w.must(w.Limiter.Confirm(w.Context(), charges, charged))
}

func (w *world) refund(charged limiter.Verdict, charges ...limiter.Charge) {
	w.Helper()
	w.ok(w.Limiter.Refund(w.Context(), charges, charged))
}

func (w *world) checkBudgets(need int64, budgets ...limiter.Budget) limiter.Verdict {
	w.Helper()
	return w.must(w.Limiter.Check(w.Context(), limiter.Breaker{}, budgets, need))
}

// wantUsed asks for more than the whole budget, whose refusal tells what is spent.
func (w *world) wantUsed(budget limiter.Budget, used int64) {
	w.Helper()
	w.want(w.checkBudgets(budget.Limit+1, budget), limiter.Verdict{Key: budget.Key, Used: used})
}

var budgetTests = map[string]func(*world){
	"a budget rolls over a day": func(w *world) {
		w.want(w.charge(spend(orders, 60)), admitted)
		w.advance(time.Hour)
		w.want(w.charge(spend(orders, 40)), admitted)
		w.want(w.charge(spend(orders, 60)), limiter.Verdict{Key: "orders", Used: 100, RetryAfter: day - time.Hour})
		w.want(w.charge(spend(orders, 61)), limiter.Verdict{Key: "orders", Used: 100, RetryAfter: day})
		w.advance(day - time.Hour)
		w.wantUsed(orders, 40)
	},
	"no wait helps a charge above the whole budget": func(w *world) {
		w.want(w.charge(spend(orders, 1)), admitted)
		w.want(w.charge(spend(orders, 101)), limiter.Verdict{Key: "orders", Used: 1})
		w.want(w.charge(spend(orders, math.MaxInt64), spend(orders, math.MaxInt64)), limiter.Verdict{Key: "orders", Used: 1})
		w.want(w.charge(spend(limiter.Budget{Key: "vast", Limit: math.MaxInt64}, 1<<50)), admitted)
	},
	"a check refuses when less than it needs is left, and charges nothing": func(w *world) {
		w.want(w.charge(spend(people, 20)), admitted)
		for range 2 {
			w.take(perMinute("a", 10))
			w.want(w.checkBudgets(30, orders, people), admitted)
			w.want(w.checkBudgets(31, orders, people), limiter.Verdict{Key: "people", Used: 20, RetryAfter: day})
		}
		w.wantUsed(orders, 0)
	},
	"a charge spends on every budget or none": func(w *world) {
		w.want(w.charge(spend(orders, 10), spend(people, 45)), admitted)
		w.want(w.charge(spend(orders, 10), spend(people, 6)), limiter.Verdict{Key: "people", Used: 45, RetryAfter: day})
		w.wantUsed(orders, 10)
		w.wantUsed(people, 45)
		w.want(w.confirm(w.charge()), admitted)
	},
	"a budget named twice bears both charges": func(w *world) {
		w.want(w.charge(spend(orders, 60), spend(orders, 60)), limiter.Verdict{Key: "orders"})
		charged := w.charge(spend(orders, 30), spend(orders, 20))
		w.wantUsed(orders, 50)
		w.refund(charged, spend(orders, 30), spend(orders, 20))
		w.wantUsed(orders, 0)
	},
	"a refund gives back its own charge": func(w *world) {
		w.charge(spend(orders, 10))
		w.advance(time.Hour)
		charged := w.charge(spend(orders, 30), spend(people, 5))
		w.charge(spend(orders, 40))
		w.advance(time.Hour)
		w.charge(spend(orders, 20))
		w.refund(w.charge(spend(orders, 5)), spend(orders, 5)) // which was refused
		w.refund(charged, spend(orders, 30), spend(people, 5))
		w.wantUsed(orders, 70)
		w.wantUsed(people, 0)
		w.advance(day - time.Hour)
		w.wantUsed(orders, 20)
	},
	"a charge that no longer counts is not refunded from a later one": func(w *world) {
		charged := w.charge(spend(orders, 30))
		w.advance(day)
		w.charge(spend(orders, 40))
		w.refund(charged, spend(orders, 30))
		w.wantUsed(orders, 40)
	},
	"a confirmation charges nothing, and admits nothing that was refused": func(w *world) {
		charged := w.charge(spend(orders, 100))
		w.want(w.confirm(charged, spend(orders, 100)), admitted)
		w.wantUsed(orders, 100)
		w.want(w.confirm(limiter.Verdict{}, spend(people, 1)), limiter.Verdict{})
	},
	"negative tokens are an error": func(w *world) {
		charged := w.charge(spend(orders, 10))
		negative := []limiter.Charge{spend(orders, -1)}
		_, chargeErr := w.Limiter.Charge(w.Context(), negative)
		_, checkErr := w.Limiter.Check(w.Context(), limiter.Breaker{}, []limiter.Budget{orders}, -1)
		if refundErr := w.Limiter.Refund(w.Context(), negative, charged); chargeErr == nil || checkErr == nil || refundErr == nil {
			w.Fatalf("Charge: %v; Check: %v; Refund: %v", chargeErr, checkErr, refundErr)
		}
		w.wantUsed(orders, 10)
	},
	"concurrent charges come within one answer of the budget": func(w *world) {
		budget := limiter.Budget{Key: "a", Limit: 1000}
		got := w.together(400, func(int) (limiter.Verdict, error) {
			return w.ledger.Deliver(w.Context(), w.Limiter, w.now, 0, spend(budget, 7))
		})
		if got != 1000/7 {
			w.Fatalf("delivered %d answers, want %d", got, 1000/7)
		}
	},
	"no day holds more tokens than the budget": func(w *world) {
		for seed := range uint64(3) {
			budget := limiter.Budget{Key: string(rune('a' + seed)), Limit: 100 << (2 * seed)}
			w.slide(seed, day, budget.Limit, 50, func(tokens int64) limiter.Verdict { return w.charge(spend(budget, tokens)) })
		}
	},
}
