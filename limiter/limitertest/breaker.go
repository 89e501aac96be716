package limitertest

import (
	"time"

	"github.com/sluice/sluice/limiter"
)

var (
	engine = limiter.Breaker{Key: "engine", Threshold: 3, Window: time.Minute, Cooldown: 30 * time.Second}
	probe  = limiter.Verdict{Admitted: true, Probe: true}
)

func openFor(wait time.Duration) limiter.Verdict {
	return limiter.Verdict{Key: engine.Key, BreakerOpen: true, RetryAfter: wait}
}

func (w *world) check(breaker limiter.Breaker, budgets ...limiter.Budget) limiter.Verdict {
	w.Helper()
	return w.must(w.Limiter.Check(w.Context(), breaker, budgets, 1))
}

func (w *world) report(breaker limiter.Breaker, verdict limiter.Verdict, outcomes ...limiter.Outcome) {
	w.Helper()
	for _, outcome := range outcomes {
		w.ok(w.Limiter.Report(w.Context(), breaker, verdict, outcome))
	}
}

func (w *world) trip() {
	w.report(engine, admitted, limiter.Outage, limiter.Outage, limiter.Outage)
}

// startProbe opens the breaker and has its probe admitted.
func (w *world) startProbe() {
	w.Helper()
	w.trip()
	w.advance(engine.Cooldown)
	w.want(w.check(engine), probe)
}

var breakerTests = map[string]func(*world){
	"only outages open a breaker, and only their own": func(w *world) {
		w.report(engine, admitted, limiter.Outage, limiter.Healthy, limiter.Unknown, limiter.Outage, limiter.Unknown, limiter.Healthy)
		w.want(w.check(engine), admitted)
		w.take(perMinute("a", 10))
		w.report(engine, admitted, limiter.Outage)
		w.want(w.check(engine), openFor(engine.Cooldown))
		other := engine
		other.Key = "other"
		w.want(w.check(other), admitted)
	},
	"outages a window old do not count": func(w *world) {
		w.report(engine, admitted, limiter.Outage, limiter.Outage)
		w.advance(engine.Window)
		w.report(engine, admitted, limiter.Outage, limiter.Outage)
		w.want(w.check(engine), admitted)
		w.advance(engine.Window - time.Microsecond)
		w.report(engine, admitted, limiter.Outage)
		w.want(w.check(engine), openFor(engine.Cooldown))
	},
	"the zero breaker never opens": func(w *world) {
		w.report(limiter.Breaker{}, admitted, limiter.Outage, limiter.Outage)
		w.want(w.check(limiter.Breaker{}), admitted)
	},
	"calls from before it opened neither close nor prolong it": func(w *world) {
		w.trip()
		w.advance(10 * time.Second)
		w.trip()
		w.report(engine, admitted, limiter.Healthy)
		w.want(w.check(engine), openFor(20*time.Second))
	},
	"one caller is the probe": func(w *world) {
		w.trip()
		w.advance(engine.Cooldown)
		if got := w.together(50, func(int) (limiter.Verdict, error) { return w.Limiter.Check(w.Context(), engine, nil, 0) }); got != 1 {
			w.Fatalf("%d probes", got)
		}
	},
	"a healthy probe closes it and clears its count": func(w *world) {
		w.startProbe()
		w.report(engine, probe, limiter.Healthy)
		w.report(engine, admitted, limiter.Outage, limiter.Outage)
		w.want(w.check(engine), admitted)
	},
	"a probe that meets an outage reopens it": func(w *world) {
		w.startProbe()
		w.advance(5 * time.Second)
		w.report(engine, probe, limiter.Outage, limiter.Unknown)
		w.want(w.check(engine), openFor(engine.Cooldown))
	},
	"a probe that learns nothing makes way at once": func(w *world) {
		w.startProbe()
		w.report(engine, probe, limiter.Unknown)
		w.want(w.check(engine), probe)
		w.want(w.check(engine), openFor(engine.Cooldown))
	},
	"a probe that never reports makes way after a cooldown": func(w *world) {
		w.startProbe()
		w.advance(engine.Cooldown - time.Second)
		w.want(w.check(engine), openFor(time.Second))
		w.advance(time.Second)
		w.want(w.check(engine), probe)
	},
	"a caller whom a budget refuses is not the probe": func(w *world) {
		w.charge(spend(orders, 100))
		w.trip()
		w.want(w.check(engine, orders), openFor(engine.Cooldown))
		w.advance(time.Hour)
		w.want(w.check(engine, orders), limiter.Verdict{Key: "orders", Used: 100, RetryAfter: day - time.Hour})
		w.want(w.check(engine, people), probe)
	},
}
