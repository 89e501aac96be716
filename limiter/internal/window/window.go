// Package window counts amounts over a sliding span of time in bounded space.
// The Redis limiter's window.lua is its twin, and limitertest keeps them equal.
package window

import (
	"slices"
	"time"

	"github.com/sluice/sluice/limiter"
)

// parts is how many buckets a span is cut into.
const parts = 60

// Bucket is the sum of the amounts that fell in one part of the span. It counts
// until its newest amount is a whole span old, so the older ones count for up to
// one part too long, and none for too short.
type Bucket struct {
	// Newest is in nanoseconds since 1970, as is every time in this package.
	Newest int64
	Amount int64
}

// Window is the amounts that still count, oldest first.
type Window struct {
	span, width int64
	total       int64
	buckets     []Bucket
}

// New returns an empty window.
func New(span time.Duration) *Window {
	// Whole microseconds, because Redis's clock has no finer unit.
	width := (span / parts).Truncate(time.Microsecond)
	return &Window{span: int64(span), width: int64(max(width, time.Microsecond))}
}

// Used drops what no longer counts, and returns the rest.
func (w *Window) Used(now int64) int64 {
	old := 0
	for old < len(w.buckets) && now-w.buckets[old].Newest >= w.span {
		w.total -= w.buckets[old].Amount
		old++
	}
	w.buckets = slices.Delete(w.buckets, 0, old)
	return w.total
}

// Add counts an amount. After the clock has stepped back it joins the newest bucket.
func (w *Window) Add(now, amount int64) {
	w.total += amount
	if n := len(w.buckets); n > 0 && now/w.width <= w.buckets[n-1].Newest/w.width {
		last := &w.buckets[n-1]
		last.Newest = max(last.Newest, now)
		last.Amount += amount
		return
	}
	w.buckets = append(w.buckets, Bucket{now, amount})
}

// Remove takes back an amount that was added at a time, if it still counts.
func (w *Window) Remove(now, added, amount int64) {
	if now-added >= w.span {
		return
	}
	for i := range w.buckets {
		if b := &w.buckets[i]; b.Newest >= added {
			amount = min(amount, b.Amount)
			b.Amount -= amount
			w.total -= amount
			return
		}
	}
}

// Never is the wait for an amount that is above the whole limit.
const Never = time.Duration(1<<63 - 1)

// Wait returns how long it is until need more fits under limit: zero if it does now.
func (w *Window) Wait(now, limit, need int64) time.Duration {
	used := w.Used(now)
	if need > limit {
		return Never
	}
	var wait int64
	for i := 0; used > limit-need; i++ {
		used -= w.buckets[i].Amount
		wait = w.span - (now - w.buckets[i].Newest)
	}
	return time.Duration(wait)
}

// Level says what counts, and for how long.
func (w *Window) Level(now int64) limiter.Level {
	used := w.Used(now)
	return limiter.Level{Used: used, SomeFreed: w.Wait(now, max(0, used-1), 0), AllFreed: w.Wait(now, 0, 0)}
}
