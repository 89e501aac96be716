package redis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/integration/servers"
	"github.com/sluice/sluice/limiter"
)

// losses are the ways in which one server loses what came after its last SAVE, or more.
var losses = map[string]func(*fleet){
	"flush":    func(f *fleet) { f.do("FLUSHALL") },
	"eviction": func(f *fleet) { f.do("DEL", budgetItem(orders, 0).key.String()) },
	"restart from a stale snapshot": func(f *fleet) {
		f.server.Stop()
		f.ok(f.server.Start())
	},
}

func TestBudgetIsRebuiltAfterALoss(t *testing.T) {
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			a := f.join()
			f.deliver(a, 10)
			f.do("SAVE")
			f.deliver(a, 20)
			inFlight := f.must(a.Charge(t.Context(), spend(40)))
			lose(f)

			b := f.join()
			f.wantUsed(b, 30)
			f.deliver(b, 50)
			f.ledger.Record(time.Now(), spend(40)...)
			f.awaitUp(a)
			if verdict := f.must(a.Confirm(t.Context(), spend(40), inFlight)); verdict.Admitted {
				t.Fatal("the call in flight slipped through")
			}
		})
	}
}

// The replica that charged hears nothing more from Redis, so only the end of its
// lease can stop it from confirming a charge that the rebuild has missed.
func TestLeaseEndsBeforeARebuildReadsTheLedger(t *testing.T) {
	f := newFleet(t)
	p := f.proxy()
	a, b := f.joinAt(p.url), f.join()
	charged := f.must(a.Charge(t.Context(), spend(60)))
	healed := make(chan struct{})
	defer close(healed)
	p.intercept(func() bool { <-healed; return true })
	f.do("FLUSHALL")
	f.deliver(b, 60)
	f.ledger.Record(time.Now(), spend(60)...)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if verdict, _ := a.Confirm(ctx, spend(60), charged); verdict.Admitted {
		t.Fatal("the call in flight slipped through")
	}
}

func TestOnlyTheEvictedBudgetIsChargedAgain(t *testing.T) {
	f := newFleet(t)
	l := f.join()
	people := limiter.Budget{Key: "people", Limit: 30}
	charges := append(spend(10), limiter.Charge{Budget: people, Tokens: 30})
	charged := f.must(l.Charge(t.Context(), charges))
	losses["eviction"](f)
	f.wantUsed(l, 0)
	if verdict := f.must(l.Confirm(t.Context(), charges, charged)); !verdict.Admitted || f.used(l, people) != 30 {
		t.Fatalf("got %+v, and %d spent of the budget that was kept", verdict, f.used(l, people))
	}
	f.wantUsed(l, 10)
}

func TestHistoryReadBeforeALaterLossIsNotUsed(t *testing.T) {
	f := newFleet(t)
	var reads atomic.Int64
	stalled, resume, checked := make(chan struct{}), make(chan struct{}), make(chan struct{})
	f.ledger.AfterRead = func(string) error {
		switch reads.Add(1) {
		case 1:
			close(stalled)
			<-resume
		case 3: // the budget is claimed anew, and the stale history arrives first
			close(resume)
			<-checked
		}
		return nil
	}
	slow, other := f.join(), f.join()
	go func() {
		defer close(checked)
		f.wantUsed(slow, 70)
	}()
	<-stalled
	f.deliver(other, 70)
	f.do("FLUSHALL")
	f.wantUsed(other, 70)
}

func TestBudgetThatIsAlwaysLostIsAnError(t *testing.T) {
	f := newFleet(t)
	f.ledger.AfterRead = func(string) error {
		_, err := f.server.Do("FLUSHALL")
		return err
	}
	if _, err := f.join().Charge(t.Context(), spend(1)); !errors.Is(err, errKeepsLosing) {
		t.Fatalf("got %v", err)
	}
}

func TestChargesOnTheFormerPrimaryCountOnceItsLastUserMoves(t *testing.T) {
	f := newFleet(t)
	promoted := startServer(t)
	p := f.proxy()
	straggler, moved := f.joinAt(p.url), f.joinAt(promoted.URL())
	f.deliver(moved, 10)
	f.deliver(straggler, 20)
	f.wantUsed(moved, 10)
	p.target.Store(int64(promoted.Port))
	f.server.Stop()
	f.await("the budget to be rebuilt", func() bool { return f.used(moved, orders) == 30 })
}

func TestSentinelFailoverLosesNoCharge(t *testing.T) {
	t.Parallel()
	group, err := servers.StartRedisSentinel()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { group.Close() })
	f := &fleet{TB: t, server: group.Primary}
	l := f.joinAt(group.URL())
	f.deliver(l, 10)
	stored := budgetItem(orders, 0).key.String()
	f.await("the replica to have the budget", func() bool {
		copied, _ := group.Replica.Do("GET", stored)
		return copied == f.do("GET", stored)
	})

	// The replica falls behind: it can no longer sign in to the primary.
	_, err = group.Replica.Do("CONFIG", "SET", "masterauth", "wrong")
	f.ok(err)
	f.do("CLIENT", "KILL", "TYPE", "replica")
	f.deliver(l, 20)
	group.Primary.Stop()

	f.awaitUp(l)
	f.wantUsed(l, 30)
}

// drain has 48 clients on three replicas spend a budget until each is refused,
// and runs a fault whenever another quarter is gone. It returns the tokens delivered.
func (f *fleet) drain(budget limiter.Budget, answer int64, faults ...func(*fleet)) int64 {
	replicas := []*Limiter{f.join(), f.join(), f.join()}
	var delivered atomic.Int64
	var clients sync.WaitGroup
	for i := range 48 {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(uint64(i), 0))
			for f.Context().Err() == nil {
				// Some records take longer than a lease, and than a whole rebuild.
				delay := time.Duration(random.IntN(10)) * time.Millisecond
				if random.IntN(10) == 0 {
					delay = time.Duration(random.Int64N(int64(3 * rebuildDelay)))
				}
				verdict, err := f.ledger.Deliver(f.Context(), replicas[i%3], time.Now(), delay, limiter.Charge{Budget: budget, Tokens: answer})
				switch {
				case err != nil:
					time.Sleep(10 * time.Millisecond)
				case verdict.Admitted:
					delivered.Add(answer)
				default:
					return
				}
			}
		})
	}
	for i, fault := range faults {
		f.do("SAVE")
		f.await(fmt.Sprint("quarter ", i+1), func() bool { return delivered.Load() >= budget.Limit*int64(i+1)/4 })
		fault(f)
	}
	clients.Wait()
	return delivered.Load()
}

func TestReplicasComeWithinOneAnswerOfTheBudget(t *testing.T) {
	budget := limiter.Budget{Key: orders.Key, Limit: 5000}
	if got := newFleet(t).drain(budget, 7); got > budget.Limit || got <= budget.Limit-7 {
		t.Fatalf("delivered %d of %d", got, budget.Limit)
	}
}

func TestBudgetHoldsThroughLossesUnderLoad(t *testing.T) {
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			budget := limiter.Budget{Key: orders.Key, Limit: 14000}
			if got := newFleet(t).drain(budget, 7, lose, lose, lose); got > budget.Limit {
				t.Fatalf("delivered %d of %d", got, budget.Limit)
			}
		})
	}
}
