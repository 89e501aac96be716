package redis

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/limiter"
)

var (
	ample      = limiter.Budget{Key: orders.Key, Limit: 1 << 40}
	ampleSpend = []limiter.Charge{{Budget: ample, Tokens: 7}}
	ampleRate  = hourly(1 << 30)
)

func holding(l *Limiter) (n int) {
	l.link.advances.mu.Lock()
	defer l.link.advances.mu.Unlock()
	for _, account := range l.link.advances.accounts {
		if account.held.left > 0 {
			n++
		}
	}
	return n
}

// busy makes calls until the replica holds an advance on both the rate and the budget, and returns how many.
func (f *fleet) busy(l *Limiter) (calls int64) {
	f.Helper()
	f.await("advances", func() bool {
		for range busyCalls {
			f.admitted(l, 1, ampleRate)
			f.must(f.ledger.Deliver(f.Context(), l, time.Now(), 0, ampleSpend...))
			calls++
		}
		return holding(l) == 2
	})
	return calls
}

// shows reports whether a replica sees exactly so many of busy's calls.
func (f *fleet) shows(l *Limiter, calls int64) bool {
	levels, err := l.Peek(f.Context(), ampleRate, []limiter.Budget{ample})
	f.ok(err)
	return levels[0].Used == calls && levels[1].Used == 7*calls
}

func TestABusyCallerNeedsFewRoundTrips(t *testing.T) {
	f := newFleet(t)
	l, replies := f.joinCounting()
	f.await("100 calls in under 10 round trips", func() bool {
		replies.Store(0)
		for range 100 {
			f.call(l)
		}
		return replies.Load() < 10
	})
}

func TestWhatIsNotDrawnIsGivenBack(t *testing.T) {
	f := newFleet(t)
	l, other := f.join(), f.join()
	calls := f.busy(l)
	if !f.shows(l, calls) {
		t.Error("a replica counts its own advance as used")
	}
	calls += f.busy(l)
	f.await("the advances of a caller who has stopped", func() bool { return f.shows(other, calls) })

	calls += f.busy(l)
	f.ok(l.Refund(t.Context(), ampleSpend, f.must(l.Charge(t.Context(), ampleSpend))))
	if f.ok(l.Close()); !f.shows(other, calls) {
		t.Error("a replica has left with its advances, or a charge on one was not refunded")
	}
}

func TestAnAdvanceRefusesNoCallOfItsOwnReplica(t *testing.T) {
	f := newFleet(t)
	l := f.join()
	rest := ample.Limit - 7*f.busy(l)
	if verdict := f.must(l.Charge(t.Context(), []limiter.Charge{{Budget: ample, Tokens: rest}})); !verdict.Admitted {
		t.Fatalf("all that was left: %+v", verdict)
	}
	if verdict := f.must(l.Charge(t.Context(), ampleSpend)); verdict.Admitted || verdict.Used != ample.Limit {
		t.Fatalf("past the budget: %+v", verdict)
	}
}

func TestARefusalForAnothersAdvanceSaysToRetrySoon(t *testing.T) {
	f := newFleet(t)
	l, other := f.join(), f.join()
	rest := []limiter.Charge{{Budget: ample, Tokens: ample.Limit - 7*f.busy(l)}}
	f.await("all that was left", func() bool {
		verdict := f.must(other.Charge(t.Context(), rest))
		if verdict.RetryAfter > advanceLife {
			t.Fatalf("told to wait %v", verdict.RetryAfter)
		}
		return verdict.Admitted
	})
}

func TestALostAdvanceIsNotGivenBack(t *testing.T) {
	f := newFleet(t)
	l, other := f.join(), f.join()
	f.busy(l)
	losses["flush"](f)
	calls := 0
	f.await("the other's advance", func() bool { calls += f.admitted(other, busyCalls, ampleRate); return holding(other) > 0 })
	f.ok(l.Close())
	levels, err := other.Peek(t.Context(), ampleRate, nil)
	if f.ok(err); levels[0].Used != int64(calls) {
		t.Fatalf("%d of the other's %d calls count", levels[0].Used, calls)
	}
}

func TestWhatIsOwedOutlastsARequestThatCloseHasEnded(t *testing.T) {
	l := newFleet(t).join()
	l.cancel()
	l.workers.Wait()
	l.link.advances.owed = []*op{{kind: opRefund}}
	if err := l.link.exchange(l.ctx, nil); err == nil || len(l.link.advances.owed) != 1 {
		t.Fatalf("got %v, with %d refunds kept", err, len(l.link.advances.owed))
	}
}

func TestAnAdvanceAdmitsNothingUnderALowerLimit(t *testing.T) {
	f := newFleet(t)
	l := f.join()
	calls := f.busy(l)
	if passed := f.admitted(l, 3, hourly(calls+1)); passed != 1 {
		t.Errorf("%d calls passed a rate with room for one", passed)
	}
	if verdict := f.must(l.Charge(t.Context(), []limiter.Charge{{Budget: limiter.Budget{Key: ample.Key, Limit: 7 * calls}, Tokens: 1}})); verdict.Admitted {
		t.Error("a charge passed a budget that is spent")
	}
}

func TestACallOnAnAdvanceCountsForAWholeWindow(t *testing.T) {
	f := newFleet(t)
	l, other := f.join(), f.join()
	f.busy(l)
	for range 20 {
		time.Sleep(advanceTerm / 20)
		called := time.Now()
		f.admitted(l, 1, ampleRate)
		levels, err := other.Peek(t.Context(), ampleRate, nil)
		if f.ok(err); levels[0].AllFreed+time.Since(called) < time.Hour-time.Millisecond {
			t.Fatalf("a call stops counting after %v", levels[0].AllFreed+time.Since(called))
		}
	}
}

func TestOnlyAWholeCallDrawsOnLiveAdvances(t *testing.T) {
	rate, other := rateItem(ampleRate[0]), rateItem(limiter.Rate{Key: "other", Limit: 1000, Window: time.Hour})
	brief := rateItem(limiter.Rate{Key: "brief", Limit: 1000, Window: time.Second})
	for what, c := range map[string]struct {
		age   time.Duration
		items []item
		left  float64
	}{
		"a fresh advance":           {0, []item{rate}, 4},
		"one that has run its time": {advanceUse, []item{rate}, 5},
		"a rate with no advance":    {0, []item{rate, other}, 5},
		"a short window":            {0, []item{rate, brief}, 5},
	} {
		own := &account{held: advance{item: rate, left: 5, asked: time.Now().Add(-c.age)}}
		a := advances{accounts: map[key]*account{rate.key: own}}
		if _, paid := a.draw(c.items); paid != (c.left < 5) || own.held.left != c.left || a.accounts[brief.key] != nil {
			t.Errorf("%s: paid is %t, and %v are left", what, paid, own.held.left)
		}
	}
}

// exhaust has 48 clients go round three replicas until each is refused by all. It runs a fault once an
// advance is held, and returns how many calls were admitted.
func (f *fleet) exhaust(call func(*Limiter) (limiter.Verdict, error), fault func(*fleet)) int64 {
	replicas := []*Limiter{f.join(), f.join(), f.join()}
	var admitted atomic.Int64
	var clients sync.WaitGroup
	for range 48 {
		clients.Go(func() {
			for i, refusals := 0, 0; refusals < len(replicas) && f.Context().Err() == nil; i++ {
				switch verdict, err := call(replicas[i%len(replicas)]); {
				case verdict.Admitted:
					admitted.Add(1)
					refusals = 0
				case err == nil:
					refusals++
				}
				time.Sleep(time.Millisecond)
			}
		})
	}
	f.await("an advance", func() bool { return holding(replicas[0]) > 0 })
	fault(f)
	clients.Wait()
	return admitted.Load()
}

func TestAdvancesKeepTheLimitsExact(t *testing.T) {
	const calls = 40_000
	deliver := func(f *fleet) func(*Limiter) (limiter.Verdict, error) {
		return func(l *Limiter) (limiter.Verdict, error) {
			return f.ledger.Deliver(f.Context(), l, time.Now(), 0, limiter.Charge{Budget: limiter.Budget{Key: orders.Key, Limit: 7 * calls}, Tokens: 7})
		}
	}
	t.Run("rate", func(t *testing.T) {
		f := newFleet(t)
		if got := f.exhaust(func(l *Limiter) (limiter.Verdict, error) { return l.Take(t.Context(), hourly(calls)) }, func(*fleet) {}); got != calls {
			t.Fatalf("admitted %d of %d", got, calls)
		}
	})
	t.Run("budget", func(t *testing.T) {
		f := newFleet(t)
		if got := f.exhaust(deliver(f), func(*fleet) {}); got != calls {
			t.Fatalf("delivered %d answers of %d", got, calls)
		}
	})
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			if got := f.exhaust(deliver(f), lose); got > calls || got < calls*9/10 {
				t.Fatalf("delivered %d answers of %d", got, calls)
			}
		})
	}
}

func TestABusyReplicaLearnsOfABreakerAndOfAnOutage(t *testing.T) {
	f := newFleet(t)
	p := f.proxy()
	l, other := f.joinAt(p.url), f.join()
	f.must(l.Check(t.Context(), engine, nil, 0))
	f.busy(l)
	for range engine.Threshold {
		f.ok(other.Report(t.Context(), engine, limiter.Verdict{Admitted: true}, limiter.Outage))
	}
	time.Sleep(lease)
	if verdict := f.must(l.Check(t.Context(), engine, nil, 0)); !verdict.BreakerOpen {
		t.Errorf("a lease after the breaker opened: %+v", verdict)
	}

	f.busy(l)
	p.intercept(func() bool { return false })
	time.Sleep(lease)
	if verdict, err := f.ledger.Deliver(t.Context(), l, time.Now(), 0, ampleSpend...); verdict.Admitted || !errors.Is(err, ErrUnavailable) {
		t.Errorf("a lease after Redis was lost: %+v, %v", verdict, err)
	}
}

func TestABusyReplicaDoesNotTrustASilentRedisForLong(t *testing.T) {
	f := newFleet(t)
	p := f.proxy()
	l := f.joinAt(p.url)
	f.busy(l)
	healed := make(chan struct{})
	defer close(healed)
	p.intercept(func() bool { <-healed; return true })
	time.Sleep(lease)
	ctx, cancel := context.WithTimeout(t.Context(), lease)
	defer cancel()
	if verdict, _ := l.Check(ctx, limiter.Breaker{}, []limiter.Budget{ample}, 1); verdict.Admitted {
		t.Error("a check passed on a view past its lease")
	}
}
