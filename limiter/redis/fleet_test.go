package redis

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/limiter"
)

func TestReplicasAdmitTheRateExactly(t *testing.T) {
	f := newFleet(t)
	replicas := []*Limiter{f.join(), f.join(), f.join()}
	var passed atomic.Int64
	var clients sync.WaitGroup
	for i := range 64 {
		clients.Go(func() { passed.Add(int64(f.admitted(replicas[i%3], 40, hourly(1000)))) })
	}
	clients.Wait()
	if passed.Load() != 1000 {
		t.Fatalf("admitted %d, want 1000", passed.Load())
	}
}

func TestWindowSlidesOnRedisClock(t *testing.T) {
	f := newFleet(t)
	l, rates := f.join(), []limiter.Rate{{Key: "caller", Limit: 1, Window: 200 * time.Millisecond}}
	began := time.Now()
	for range 3 {
		f.await("a call to pass", func() bool { return f.admitted(l, 1, rates) == 1 })
	}
	if took := time.Since(began); took < 400*time.Millisecond {
		t.Fatalf("three calls passed within %v", took)
	}
}

func TestWhatOneReplicaDoesReachesAnothersNextCall(t *testing.T) {
	f := newFleet(t)
	a, b := f.join(), f.join()
	nextCall := func() limiter.Verdict {
		f.admitted(b, 1, hourly(1000))
		return f.must(b.Check(t.Context(), engine, []limiter.Budget{orders}, 10))
	}
	for range engine.Threshold {
		if verdict := nextCall(); !verdict.Admitted {
			t.Fatalf("refused: %+v", verdict)
		}
		f.ok(a.Report(t.Context(), engine, limiter.Verdict{Admitted: true}, limiter.Outage))
	}
	if verdict := nextCall(); !verdict.BreakerOpen {
		t.Fatalf("after the outages: %+v", verdict)
	}
	f.ok(a.Report(t.Context(), engine, limiter.Verdict{Admitted: true, Probe: true}, limiter.Healthy))
	if verdict := nextCall(); !verdict.Admitted {
		t.Fatalf("after the probe: %+v", verdict)
	}
	f.deliver(a, 91)
	if verdict := nextCall(); verdict.Admitted || verdict.Used != 91 {
		t.Fatalf("after the charge: %+v", verdict)
	}
}

// A heartbeat or a stall can add a round trip to any one call, so this waits for one without.
func TestACallNeedsTwoRoundTrips(t *testing.T) {
	f := newFleet(t)
	l, replies := f.joinCounting()
	f.await("a call with two round trips", func() bool {
		replies.Store(0)
		f.call(l)
		return replies.Load() == 2
	})
}

func TestCallsThatArriveMeanwhileShareARoundTrip(t *testing.T) {
	f := newFleet(t)
	p := f.proxy()
	l := f.joinAt(p.url)
	var replies atomic.Int64
	p.intercept(func() bool {
		time.Sleep(50 * time.Millisecond)
		return replies.Add(1) > 0
	})
	const calls = 3 * maxBatch
	var clients sync.WaitGroup
	for range calls {
		clients.Go(func() { f.admitted(l, 1, hourly(calls)) })
	}
	clients.Wait()
	if replies.Load() > calls/10 || f.admitted(l, 1, hourly(calls)) != 0 {
		t.Fatalf("%d round trips for %d calls, or some were not counted", replies.Load(), calls)
	}
}

func TestLostRepliesCountNothingTwice(t *testing.T) {
	f := newFleet(t)
	p := f.proxy()
	l := f.joinAt(p.url)
	for i := range 6 {
		p.dropNext()
		if passed := f.admitted(l, 1, hourly(5)) == 1; passed != (i < 5) {
			t.Fatalf("call %d: admitted is %t", i, passed)
		}
		p.dropNext()
		f.deliver(l, 10)
	}
	charged := f.must(l.Charge(t.Context(), spend(10)))
	p.dropNext()
	f.ok(l.Refund(t.Context(), spend(10), charged))
	f.wantUsed(l, 60)
	p.dropNext()
	f.ok(l.Report(t.Context(), engine, limiter.Verdict{Admitted: true}, limiter.Outage))
	if verdict := f.must(f.join().Check(t.Context(), engine, nil, 0)); !verdict.Admitted {
		t.Fatalf("one outage counted as two: %+v", verdict)
	}
}

func TestEveryKeyExpires(t *testing.T) {
	f := newFleet(t)
	l := f.join()
	f.call(l)
	f.call(l)
	f.ok(l.Report(t.Context(), engine, limiter.Verdict{Admitted: true}, limiter.Outage))
	keys := strings.Fields(strings.Trim(f.do("KEYS", "*"), "[]"))
	if len(keys) != 6 {
		t.Fatalf("want one key of each of the six kinds, got %q", keys)
	}
	for _, key := range keys {
		if life := f.do("TTL", key); strings.HasPrefix(life, "-") || !strings.HasPrefix(key, keyPrefix) {
			t.Errorf("%s lives for %s", key, life)
		}
	}
}

func TestWithoutRedis(t *testing.T) {
	f := newFleet(t)
	l, _, _ := f.join(), f.join(), f.join()
	f.deliver(l, 10)
	charged := f.must(l.Charge(t.Context(), spend(10)))
	f.await("three replicas", func() bool { return l.link.replicas.Load() == 3 })
	f.server.Stop()

	if passed := f.admitted(l, 20, hourly(30)); passed != 10 {
		t.Errorf("admitted %d, want a third of 30", passed)
	}
	if passed := f.admitted(l, 5, []limiter.Rate{{Key: "small", Limit: 2, Window: time.Hour}}); passed != 1 {
		t.Errorf("admitted %d under a limit below the number of replicas, want 1", passed)
	}
	for name, call := range map[string]func() (limiter.Verdict, error){
		"Check":   func() (limiter.Verdict, error) { return l.Check(t.Context(), engine, []limiter.Budget{orders}, 1) },
		"Charge":  func() (limiter.Verdict, error) { return l.Charge(t.Context(), spend(1)) },
		"Confirm": func() (limiter.Verdict, error) { return l.Confirm(t.Context(), spend(10), charged) },
		"Ping":    func() (limiter.Verdict, error) { return limiter.Verdict{}, l.Ping(t.Context()) },
	} {
		if verdict, err := call(); !errors.Is(err, ErrUnavailable) || verdict.Admitted {
			t.Errorf("%s: %+v, %v", name, verdict, err)
		}
	}
	for i := range engine.Threshold + 1 {
		verdict := f.must(l.Check(t.Context(), engine, nil, 0))
		if verdict.BreakerOpen != (i == engine.Threshold) {
			t.Fatalf("after %d outages: %+v", i, verdict)
		}
		f.ok(l.Report(t.Context(), engine, verdict, limiter.Outage))
	}

	f.ok(f.server.Start())
	f.awaitUp(l)
	f.wantUsed(l, 10)
}

// If each refusal waited for its own timeout, this would not end.
func TestOnlyTheFirstCallsWaitForASilentRedis(t *testing.T) {
	f := newFleet(t)
	p := f.proxy()
	l := f.joinAt(p.url)
	f.deliver(l, 10)
	healed := make(chan struct{})
	p.intercept(func() bool { <-healed; return true })
	for range 5000 {
		if _, err := l.Charge(t.Context(), spend(1)); !errors.Is(err, ErrUnavailable) {
			t.Errorf("got %v", err)
			break
		}
	}
	close(healed)
	f.awaitUp(l)
	f.deliver(l, 10)
}

func TestRedisThatTakesNoWritesIsUnavailable(t *testing.T) {
	for setting, cause := range map[string]string{"maxmemory": "OOM", "min-replicas-to-write": "NOREPLICAS"} {
		t.Run(setting, func(t *testing.T) {
			f := newFleet(t)
			l := f.join()
			f.deliver(l, 10)
			f.do("CONFIG", "SET", setting, "1")
			if _, err := l.Charge(t.Context(), spend(1)); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), cause) {
				t.Fatalf("got %v", err)
			}
			f.do("CONFIG", "SET", setting, "0")
			f.awaitUp(l)
			f.wantUsed(l, 10)
		})
	}
}

func TestCloseEndsCallsAndLeavesTheFleet(t *testing.T) {
	f := newFleet(t)
	stays, leaves := f.join(), f.join()
	f.await("two replicas", func() bool { return stays.link.replicas.Load() == 2 })
	ended := make(chan error)
	go func() {
		var err error
		for err == nil {
			_, err = leaves.Take(t.Context(), hourly(1))
		}
		ended <- err
	}()
	f.ok(leaves.Close())
	if err := <-ended; !errors.Is(err, errClosed) {
		t.Fatalf("got %v", err)
	}
	f.await("one replica", func() bool { return stays.link.replicas.Load() == 1 })
}
