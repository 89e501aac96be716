package queue

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// serve holds the only slot while calls arrive, each named by its caller's letter
// and a number. It returns the order in which they ran, and those turned away.
func serve(t *testing.T, depth int, calls ...string) (ran, full []string) {
	synctest.Test(t, func(t *testing.T) {
		q := New(1, depth)
		if err := q.Acquire(t.Context(), "holder"); err != nil {
			t.Fatal(err)
		}
		for _, call := range calls {
			go func() {
				if err := q.Acquire(t.Context(), call[:1]); errors.Is(err, ErrFull) {
					full = append(full, call)
					return
				}
				ran = append(ran, call)
				q.Release()
			}()
			synctest.Wait()
		}
		q.Release()
		synctest.Wait()
	})
	return ran, full
}

func TestFairness(t *testing.T) {
	for name, c := range map[string]struct {
		depth            int
		calls, ran, full []string
	}{
		"callers take turns":            {9, []string{"a1", "a2", "a3", "b1", "b2", "c1"}, []string{"a1", "b1", "c1", "a2", "b2", "a3"}, nil},
		"the longest line gives way":    {4, []string{"a1", "a2", "a3", "a4", "a5", "b1", "b2", "b3"}, []string{"a1", "b1", "a2", "b2"}, []string{"a5", "a4", "a3", "b3"}},
		"a caller's only call stays":    {2, []string{"a1", "b1", "c1"}, []string{"a1", "b1"}, []string{"c1"}},
		"with no depth nobody can wait": {0, []string{"a1"}, nil, []string{"a1"}},
	} {
		t.Run(name, func(t *testing.T) {
			if ran, full := serve(t, c.depth, c.calls...); !slices.Equal(ran, c.ran) || !slices.Equal(full, c.full) {
				t.Fatalf("ran %v and turned away %v, want %v and %v", ran, full, c.ran, c.full)
			}
		})
	}
}

func TestNoSlotsMeansNoBound(t *testing.T) {
	q := New(0, 0)
	for range 100 {
		if err := q.Acquire(t.Context(), "a"); err != nil {
			t.Fatal(err)
		}
	}
	q.Release()
}

func TestCallThatGivesUpFreesItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(1, 1)
		for _, want := range []error{nil, context.DeadlineExceeded, context.DeadlineExceeded} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if err := q.Acquire(ctx, "a"); !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
			cancel()
		}
	})
}

// Whole milliseconds on a fake clock make deadlines and releases coincide often.
func TestNoSlotIsLostOrMadeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slots = 3
		q := New(slots, 8)
		var running atomic.Int64
		var callers sync.WaitGroup
		for seed := range uint64(24) {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 300 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(4))*time.Millisecond)
					if q.Acquire(ctx, strconv.Itoa(random.IntN(4))) == nil {
						if running.Add(1) > slots {
							t.Error("more calls run than there are slots")
						}
						time.Sleep(time.Millisecond)
						running.Add(-1)
						q.Release()
					}
					cancel()
					time.Sleep(time.Millisecond)
				}
			})
		}
		callers.Wait()
		if q.running != 0 || q.waiting != 0 || len(q.lines) != 0 || q.turns.Len() != 0 {
			t.Fatalf("left %d running and %d waiting in %d lines", q.running, q.waiting, len(q.lines))
		}
	})
}

func BenchmarkAcquire(b *testing.B) {
	q := New(8, 1024)
	b.ReportAllocs()
	for b.Loop() {
		if err := q.Acquire(b.Context(), "a"); err != nil {
			b.Fatal(err)
		}
		q.Release()
	}
}
