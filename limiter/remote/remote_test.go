package remote_test

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/limitertest"
	"github.com/sluice/sluice/limiter/memory"
	"github.com/sluice/sluice/limiter/remote"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// connect returns a client of l, and the server's end of its connection.
func connect(t testing.TB, l limiter.Limiter) (*remote.Client, net.Conn) {
	near, far := net.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { remote.Serve(far, l) })
	client := remote.NewClient(near)
	t.Cleanup(func() {
		client.Close()
		serving.Wait()
	})
	return client, far
}

func TestSuite(t *testing.T) {
	limitertest.Run(t, limitertest.InProcess(func(t *testing.T, history limiter.History, now func() time.Time) limiter.Limiter {
		client, _ := connect(t, memory.New(history, now))
		return client
	}))
}

type fakeLimiter struct {
	limiter.Limiter
	take func(context.Context) error
}

func (f fakeLimiter) Take(ctx context.Context, _ []limiter.Rate) (limiter.Verdict, error) {
	return limiter.Verdict{}, f.take(ctx)
}

func TestLostLinkEndsCallsOnBothSides(t *testing.T) {
	for _, side := range []string{"client", "server"} {
		t.Run(side, func(t *testing.T) {
			arrived := make(chan struct{})
			client, far := connect(t, fakeLimiter{take: func(ctx context.Context) error {
				close(arrived)
				<-ctx.Done()
				return ctx.Err()
			}})
			go func() {
				<-arrived
				if side == "client" {
					client.Close()
				} else {
					far.Close()
				}
			}()
			for range 2 { // one in flight, and one after
				if verdict, err := client.Take(t.Context(), nil); !errors.Is(err, remote.ErrDisconnected) || verdict.Admitted {
					t.Fatalf("got %+v, %v", verdict, err)
				}
			}
		})
	}
}

func TestLimitersErrorIsNoDisconnection(t *testing.T) {
	client, _ := connect(t, fakeLimiter{take: func(context.Context) error { return errors.New("no ledger") }})
	if _, err := client.Take(t.Context(), nil); err == nil || err.Error() != "no ledger" || errors.Is(err, remote.ErrDisconnected) {
		t.Fatalf("got %v", err)
	}
}

func TestContextEndsACallThatThePeerNeverReads(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	client := remote.NewClient(near)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := client.Take(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
}

func BenchmarkCall(b *testing.B) {
	for _, callers := range []int{1, 64} {
		b.Run("callers="+strconv.Itoa(callers), func(b *testing.B) {
			client, _ := connect(b, memory.New(new(limitertest.Ledger).History, time.Now))
			limitertest.Benchmark(b, client, callers)
		})
	}
}
