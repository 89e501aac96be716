package memory

import (
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/limitertest"
)

func TestSuite(t *testing.T) {
	limitertest.Run(t, limitertest.InProcess(func(_ *testing.T, history limiter.History, now func() time.Time) limiter.Limiter {
		return New(history, now)
	}))
}

func TestIdleKeysAreDropped(t *testing.T) {
	now := time.Now()
	l := New(new(limitertest.Ledger).History, func() time.Time { return now })
	const callers = 1000
	for i := range callers {
		key := strconv.Itoa(i)
		_, takeErr := l.Take(t.Context(), []limiter.Rate{{Key: key, Limit: 1, Window: time.Minute}})
		_, chargeErr := l.Charge(t.Context(), []limiter.Charge{{Budget: limiter.Budget{Key: key, Limit: 1}, Tokens: 1}})
		breaker := limiter.Breaker{Key: key, Threshold: 1 + i%2, Window: time.Minute, Cooldown: time.Second}
		if err := l.Report(t.Context(), breaker, limiter.Verdict{}, limiter.Outage); takeErr != nil || chargeErr != nil || err != nil {
			t.Fatal(takeErr, chargeErr, err)
		}
	}
	for _, want := range [][3]int{{0, callers, callers / 2}, {0, 0, 0}} {
		now = now.Add(13 * time.Hour)
		if _, err := l.Take(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		if got := [3]int{len(l.rates), len(l.budgets), len(l.breakers)}; got != want {
			t.Fatalf("rates, budgets and breakers: %v, want %v", got, want)
		}
	}
}

func TestSteadyCallsDoNotAllocate(t *testing.T) {
	l := New(new(limitertest.Ledger).History, time.Now)
	allocations := testing.AllocsPerRun(1000, func() {
		if err := limitertest.Call(t.Context(), l); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Fatalf("%v allocations for a call", allocations)
	}
}

func BenchmarkCall(b *testing.B) {
	for _, callers := range []int{1, 64} {
		b.Run("callers="+strconv.Itoa(callers), func(b *testing.B) {
			limitertest.Benchmark(b, New(new(limitertest.Ledger).History, time.Now), callers)
		})
	}
}
