package limitertest

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice/limiter"
)

// RunTwins gives two limiters the same random calls at the same times, and
// wants the same verdicts to the microsecond.
func RunTwins(t *testing.T, openFirst, openSecond Open) {
	for seed, pace := range []time.Duration{time.Second, 10 * time.Second, 20 * time.Minute} {
		t.Run(pace.String(), func(t *testing.T) {
			t.Parallel()
			first := newWorld(t, openFirst).wander(uint64(seed), pace)
			second := newWorld(t, openSecond).wander(uint64(seed), pace)
			for i := range first {
				if first[i] != second[i] {
					t.Fatalf("step %d: %+v, but %+v", i, first[i], second[i])
				}
			}
		})
	}
}

// wander makes random calls, up to pace apart, and returns their verdicts.
func (w *world) wander(seed uint64, pace time.Duration) []limiter.Verdict {
	random := rand.New(rand.NewPCG(seed, 2))
	upTo := func(d time.Duration) time.Duration {
		return time.Duration(random.Int64N(d.Microseconds())) * time.Microsecond
	}
	for range 200 {
		w.ledger.Record(w.now.Add(time.Hour-upTo(day+2*time.Hour)), spend(orders, random.Int64N(2)))
	}
	rates := []limiter.Rate{perMinute("a", 3), {Key: "b", Limit: 20, Window: 7*time.Minute + 13*time.Microsecond}, {Key: "c", Limit: 20, Window: day}}
	var verdicts []limiter.Verdict
	var refund, report func()
	for step := range 1500 {
		w.advance(upTo(pace))
		var verdict limiter.Verdict
		switch choice := random.IntN(10); {
		case choice < 3:
			verdict = w.take(rates[:1+random.IntN(len(rates))]...)
		case choice < 5:
			charges := []limiter.Charge{spend(orders, random.Int64N(9)), spend(people, random.Int64N(9))}[random.IntN(2):]
			verdict = w.charge(charges...)
			refund = func() { w.refund(verdict, charges...); refund = nil }
		case choice == 5 && refund != nil:
			refund()
		case choice < 8 && report != nil:
			report()
		default:
			verdict = w.check(engine, []limiter.Budget{orders, people}[random.IntN(3):]...)
			if verdict.Admitted {
				report = func() { w.report(engine, verdict, limiter.Outcome(random.IntN(3))) }
			}
		}
		verdicts = append(verdicts, verdict)
		verdicts[step].Receipt = limiter.Receipt{}
	}
	return verdicts
}
