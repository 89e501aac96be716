package limitertest

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/limiter"
)

var (
	ampleRates   = []limiter.Rate{perMinute("ample", 1<<50)}
	ampleBudgets = []limiter.Budget{{Key: "ample", Limit: 1 << 50}}
	ampleCharges = []limiter.Charge{spend(ampleBudgets[0], 200)}
)

// Call makes the five calls of one gateway call, under limits that it never reaches.
func Call(ctx context.Context, l limiter.Limiter) error {
	if verdict, err := l.Take(ctx, ampleRates); !verdict.Admitted {
		return notAdmitted(verdict, err)
	}
	verdict, err := l.Check(ctx, engine, ampleBudgets, 64)
	if !verdict.Admitted {
		return notAdmitted(verdict, err)
	}
	if err := l.Report(ctx, engine, verdict, limiter.Healthy); err != nil {
		return err
	}
	if verdict, err = l.Charge(ctx, ampleCharges); !verdict.Admitted {
		return notAdmitted(verdict, err)
	}
	if verdict, err = l.Confirm(ctx, ampleCharges, verdict); !verdict.Admitted {
		return notAdmitted(verdict, err)
	}
	return nil
}

func notAdmitted(verdict limiter.Verdict, err error) error {
	if err != nil {
		return err
	}
	return fmt.Errorf("refused: %+v", verdict)
}

// Benchmark measures Call, made by some callers at once.
func Benchmark(b *testing.B, l limiter.Limiter, callers int) {
	if err := Call(b.Context(), l); err != nil {
		b.Fatal(err)
	}
	var next atomic.Int64
	var running sync.WaitGroup
	b.ReportAllocs()
	b.ResetTimer()
	for range callers {
		running.Go(func() {
			for next.Add(1) <= int64(b.N) {
				if err := Call(b.Context(), l); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
}
