// Package memory is a limiter for one process.
package memory

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/internal/window"
)

// sweepEvery is how often a call also drops the idle keys. That spares the
// limiter a goroutine, and so a Close.
const sweepEvery = time.Minute

// Limiter implements limiter.Limiter. One lock covers all keys, because a call
// must decide on several at once and holds it for well under a microsecond.
type Limiter struct {
	history limiter.History
	now     func() time.Time
	epoch   string
	loads   singleflight.Group

	mu       sync.Mutex
	swept    int64
	rates    map[rateKey]*window.Window
	budgets  map[string]*budget
	breakers map[string]*breaker
}

var _ limiter.Limiter = (*Limiter)(nil)

// rateKey keeps a short window from dropping calls that a longer one still counts.
type rateKey struct {
	key    string
	window time.Duration
}

// New returns a limiter that reads each budget from history before it first uses it.
func New(history limiter.History, now func() time.Time) *Limiter {
	return &Limiter{
		history:  history,
		now:      now,
		epoch:    rand.Text(),
		rates:    map[rateKey]*window.Window{},
		budgets:  map[string]*budget{},
		breakers: map[string]*breaker{},
	}
}

// lock takes the lock and returns the time. It is the wall clock, since the
// monotonic one stands still while a laptop sleeps.
func (l *Limiter) lock() int64 {
	l.mu.Lock()
	now := l.now().UnixNano()
	if time.Duration(now-l.swept).Abs() >= sweepEvery {
		l.swept = now
		maps.DeleteFunc(l.rates, func(_ rateKey, w *window.Window) bool { return w.Used(now) == 0 })
		maps.DeleteFunc(l.budgets, func(_ string, b *budget) bool { return b.idle(now) })
		maps.DeleteFunc(l.breakers, func(_ string, b *breaker) bool { return b.idle(now) })
	}
	return now
}

// Take implements limiter.Limiter.
func (l *Limiter) Take(_ context.Context, rates []limiter.Rate) (limiter.Verdict, error) {
	now := l.lock()
	defer l.mu.Unlock()
	var longest refusal
	counts := make([]*window.Window, 0, 8)
	for _, rate := range rates {
		key := rateKey{rate.Key, rate.Window}
		count := l.rates[key]
		if count == nil {
			count = window.New(rate.Window)
			l.rates[key] = count
		}
		longest.consider(rate.Key, count.Wait(now, rate.Limit, 1), 0)
		if !slices.Contains(counts, count) {
			counts = append(counts, count)
		}
	}
	verdict := longest.verdict()
	if verdict.Admitted {
		for _, count := range counts {
			count.Add(now, 1)
		}
	}
	return verdict, nil
}

// refusal is the limit with the longest wait so far, which is the call's wait.
type refusal struct {
	key  string
	wait time.Duration
	used int64
}

func (r *refusal) consider(key string, wait time.Duration, used int64) {
	if wait > r.wait {
		*r = refusal{key, wait, used}
	}
}

func (r *refusal) verdict() limiter.Verdict {
	verdict := limiter.Verdict{Admitted: r.wait == 0, Key: r.key, Used: r.used}
	if r.wait != window.Never {
		verdict.RetryAfter = r.wait
	}
	return verdict
}
