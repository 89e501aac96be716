package forwarder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/forwarder/archive"
	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
	"github.com/sluice/sluice/ledger/bus/bustest"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

var quiet = slog.New(slog.DiscardHandler)

// flaky keeps what it is given, unless it is down.
type flaky struct {
	down atomic.Bool
	text []byte
}

func (s *flaky) Write(_ context.Context, messages []bus.Message) error {
	if s.down.Load() {
		return errors.New("the disk is full")
	}
	for _, m := range messages {
		s.text = append(s.text, m.Lines...)
	}
	return nil
}

func (*flaky) Close() error { return nil }

func busWithCalls(t testing.TB, calls int) *bus.Bus {
	t.Helper()
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	w := lt.NewWriter(t, b, 0)
	var callers errgroup.Group
	callers.SetLimit(64)
	for i := range calls {
		callers.Go(func() error { return w.Access(t.Context(), lt.Call(fmt.Sprint(i))) })
	}
	lt.Check(t, errors.Join(callers.Wait(), w.Close()))
	return b
}

func TestASinkThatIsDownDelaysNoOtherAndMissesNothing(t *testing.T) {
	for down, name := range []string{"archive", "other"} {
		t.Run(name, func(t *testing.T) {
			b := busWithCalls(t, 200)
			sinks := []*flaky{{}, {}}
			start := func() *Forwarder {
				return Start(b, quiet, Route{Name: "archive", Sink: sinks[0]}, Route{Name: "other", Sink: sinks[1], Grace: 1 << 20})
			}
			sinks[down].down.Store(true)
			f := start()
			lt.Check(t, Await(t.Context(), b, f.routes[1-down].Name))
			err := f.Close()
			if isArchive := down == 0; isArchive != (err != nil && strings.Contains(err.Error(), "the disk is full")) {
				t.Errorf("Close: %v", err)
			}

			f = start()
			lt.Eventually(t, "the sink to fail", func() bool { return f.routes[down].stuck.Load() != nil })
			sinks[down].down.Store(false)
			lt.Check(t, errors.Join(Await(t.Context(), b, name), f.Close()))
			for _, sink := range sinks {
				if calls := lt.Verified(t, sink.text).Calls; calls != 200 {
					t.Errorf("a sink has %d calls", calls)
				}
			}
			if extent := lt.Must(b.Extent(t.Context()))(t); extent.First != extent.Last {
				t.Errorf("the stream is not drained: %+v", extent)
			}
		})
	}
}

func TestOnlyTheArchiveHoldsTheStreamBackForGood(t *testing.T) {
	b := busWithCalls(t, 200)
	dead := &flaky{}
	dead.down.Store(true)
	f := Start(b, quiet, Route{Name: "archive", Sink: &flaky{}}, Route{Name: "dead", Sink: dead, Grace: 1000})
	lt.Check(t, f.Close())
	if extent := lt.Must(b.Extent(t.Context()))(t); extent.First != extent.Last {
		t.Errorf("the stream is not drained: %+v", extent)
	}
}

// BenchmarkArchive drains a backlog of b.N records to disk, compression
// included, and reports the time to verify them beside it.
func BenchmarkArchive(b *testing.B) {
	log, dir := busWithCalls(b, b.N), b.TempDir()
	b.ResetTimer()
	lt.Check(b, Start(log, quiet, Route{Name: "archive", Sink: lt.Must(archive.New(archive.Config{Dir: dir}))(b)}).Close())
	b.StopTimer()
	began := time.Now()
	report := lt.Must(ledger.Verify(archive.Lines(dir), lt.Options(b)))(b)
	if !report.OK() || report.Calls != uint64(b.N) {
		b.Fatalf("%d calls, problems %v", report.Calls, report.Problems)
	}
	b.ReportMetric(float64(b.N)/time.Since(began).Seconds(), "verified/s")
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "archived/s")
}
