package window

import (
	"testing"
	"time"
)

func TestSizeIsBounded(t *testing.T) {
	for _, span := range []time.Duration{time.Millisecond, time.Second + 7, time.Minute, 24 * time.Hour} {
		w := New(span)
		for now := int64(0); now < 3*int64(span); now += int64(span) / 1000 {
			w.Used(now)
			w.Add(now, 1)
			// A width that was rounded down makes a few more parts in a short span.
			if len(w.buckets) > parts+4 {
				t.Fatalf("%d buckets in a span of %v", len(w.buckets), span)
			}
		}
	}
}
