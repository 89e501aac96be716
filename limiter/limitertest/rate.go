package limitertest

import (
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/limiter"
)

func perMinute(key string, limit int64) limiter.Rate {
	return limiter.Rate{Key: key, Limit: limit, Window: time.Minute}
}

func (w *world) take(rates ...limiter.Rate) limiter.Verdict {
	w.Helper()
	return w.must(w.Limiter.Take(w.Context(), rates))
}

var rateTests = map[string]func(*world){
	"a rate refuses until its oldest call is a window old": func(w *world) {
		rate := perMinute("a", 2)
		w.want(w.take(rate), admitted)
		w.advance(10 * time.Second)
		w.want(w.take(rate), admitted)
		w.want(w.take(rate), limiter.Verdict{Key: "a", RetryAfter: 50 * time.Second})
		w.want(w.take(perMinute("b", 2)), admitted)
		w.advance(50*time.Second - time.Microsecond)
		w.want(w.take(rate), limiter.Verdict{Key: "a", RetryAfter: time.Microsecond})
		w.advance(time.Microsecond)
		w.want(w.take(rate), admitted)
		w.want(w.take(rate), limiter.Verdict{Key: "a", RetryAfter: 10 * time.Second})
	},
	"a call counts against every rate or none": func(w *world) {
		wide, narrow := perMinute("wide", 2), perMinute("narrow", 1)
		w.want(w.take(wide, narrow), admitted)
		w.want(w.take(wide, narrow), limiter.Verdict{Key: "narrow", RetryAfter: time.Minute})
		w.want(w.take(wide), admitted)
		w.want(w.take(wide), limiter.Verdict{Key: "wide", RetryAfter: time.Minute})
		w.want(w.take(), admitted)
	},
	"the longest wait is the call's": func(w *world) {
		minute, hour := perMinute("minute", 1), limiter.Rate{Key: "hour", Limit: 1, Window: time.Hour}
		w.want(w.take(minute, hour), admitted)
		w.want(w.take(minute, hour), limiter.Verdict{Key: "hour", RetryAfter: time.Hour})
		w.want(w.take(hour, perMinute("shut", 0)), limiter.Verdict{Key: "shut"})
	},
	"one key can have two windows, and a rate named twice counts once": func(w *world) {
		minute, hour := perMinute("a", 2), limiter.Rate{Key: "a", Limit: 3, Window: time.Hour}
		w.want(w.take(minute, hour, minute), admitted)
		w.want(w.take(minute, hour, minute), admitted)
		w.advance(time.Minute)
		w.want(w.take(minute, hour), admitted)
		w.want(w.take(minute, hour), limiter.Verdict{Key: "a", RetryAfter: 59 * time.Minute})
	},
	"a clock that steps back frees nothing": func(w *world) {
		rate := perMinute("a", 2)
		w.want(w.take(rate), admitted)
		w.advance(-time.Hour)
		w.want(w.take(rate), admitted)
		w.want(w.take(rate), limiter.Verdict{Key: "a", RetryAfter: 61 * time.Minute})
	},
	"concurrent calls are admitted up to the limit exactly": func(w *world) {
		rates := []limiter.Rate{perMinute("a", 700)}
		if got := w.together(1500, func(int) (limiter.Verdict, error) { return w.Limiter.Take(w.Context(), rates) }); got != 700 {
			w.Fatalf("admitted %d, want 700", got)
		}
	},
	"no window holds more calls than the limit": func(w *world) {
		for seed := range uint64(4) {
			rate := perMinute(string(rune('a'+seed)), 1<<(2*seed))
			w.slide(seed, rate.Window, rate.Limit, 1, func(int64) limiter.Verdict { return w.take(rate) })
		}
	},
}

// slide tries amounts of up to most at random times, and holds the verdicts
// against an exact log: never above the limit, never refused more than a
// sixtieth of the span early, and admitted at RetryAfter but not before.
func (w *world) slide(seed uint64, span time.Duration, limit, most int64, try func(amount int64) limiter.Verdict) {
	random := rand.New(rand.NewPCG(seed, 0))
	var log []limiter.Spend
	within := func(d time.Duration) (sum int64) {
		for _, spend := range log {
			if w.now.Sub(spend.At) < d {
				sum += spend.Tokens
			}
		}
		return sum
	}
	meanGap := span.Microseconds() * most / limit / 4
	for step := range 300 {
		w.advance(time.Duration(random.Int64N(2*meanGap)) * time.Microsecond)
		amount := 1 + random.Int64N(most)
		if verdict := try(amount); !verdict.Admitted {
			if within(span+span/60)+amount <= limit {
				w.Fatalf("seed %d, step %d: refused too early: %+v", seed, step, verdict)
			}
			if random.IntN(3) > 0 {
				continue
			}
			w.advance(verdict.RetryAfter - time.Microsecond)
			early := try(amount)
			w.advance(time.Microsecond)
			if early.Admitted || !try(amount).Admitted {
				w.Fatalf("seed %d, step %d: RetryAfter is not exact: %+v", seed, step, verdict)
			}
		}
		log = append(log, limiter.Spend{At: w.now, Tokens: amount})
		if got := within(span); got > limit {
			w.Fatalf("seed %d, step %d: %d in one window, above %d", seed, step, got, limit)
		}
	}
}
