// Package limitertest is the suite that every limiter passes.
package limitertest

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/limiter"
)

// Backend is a limiter with empty state, and the means to disturb it.
type Backend struct {
	Limiter limiter.Limiter
	// SetTime stops the limiter's clock at a time.
	SetTime func(time.Time)
	// Lose destroys the state, and returns the limiter to use from then on.
	Lose func() limiter.Limiter
}

// Open makes a Backend that lasts until the test ends.
type Open func(t *testing.T, history limiter.History) Backend

// InProcess is the Open of a limiter that is handed its clock, and whose state
// is lost when another takes its place.
func InProcess(start func(t *testing.T, history limiter.History, now func() time.Time) limiter.Limiter) Open {
	return func(t *testing.T, history limiter.History) Backend {
		var clock atomic.Int64
		replace := func() limiter.Limiter {
			return start(t, history, func() time.Time { return time.Unix(0, clock.Load()) })
		}
		return Backend{Limiter: replace(), Lose: replace, SetTime: func(now time.Time) { clock.Store(now.UnixNano()) }}
	}
}

// Run runs the suite. Its tests run in parallel, each on a Backend of its own.
func Run(t *testing.T, open Open) {
	for _, tests := range []map[string]func(*world){rateTests, budgetTests, rebuildTests, breakerTests, peekTests} {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newWorld(t, open))
			})
		}
	}
}

// world is one test's limiter, clock and ledger.
type world struct {
	*testing.T
	Backend
	now    time.Time
	ledger *Ledger
}

func newWorld(t *testing.T, open Open) *world {
	w := &world{T: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), ledger: &Ledger{}}
	w.Backend = open(t, w.ledger.History)
	w.SetTime(w.now)
	return w
}

func (w *world) advance(d time.Duration) {
	w.now = w.now.Add(d)
	w.SetTime(w.now)
}

func (w *world) lose() { w.Limiter = w.Lose() }

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) must(verdict limiter.Verdict, err error) limiter.Verdict {
	w.Helper()
	w.ok(err)
	return verdict
}

var admitted = limiter.Verdict{Admitted: true}

// want compares all but the receipt, which is each limiter's own.
func (w *world) want(got, want limiter.Verdict) {
	w.Helper()
	if got.Receipt = want.Receipt; got != want {
		w.Fatalf("got %+v, want %+v", got, want)
	}
}

// together runs n calls at once, and returns how many were admitted.
func (w *world) together(n int, call func(i int) (limiter.Verdict, error)) int {
	var passed atomic.Int64
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			verdict, err := call(i)
			if err != nil {
				w.Error(err)
			} else if verdict.Admitted {
				passed.Add(1)
			}
		})
	}
	calls.Wait()
	return int(passed.Load())
}
