package forwarder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/forwarder/archive"
	"github.com/sluice/sluice/ledger/bus"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

var quiet = slog.New(slog.DiscardHandler)

// receiver keeps what it is sent, unless refuse returns an error.
type receiver struct {
	down   atomic.Bool
	refuse func([]*Entry) error

	mu    sync.Mutex
	lines []byte
}

func (*receiver) Limits() (records, bytes int) { return 16, 1 << 20 }
func (*receiver) Close() error                 { return nil }

func (r *receiver) Send(_ context.Context, entries []*Entry) error {
	if r.down.Load() {
		return errors.New("the receiver is down")
	}
	if r.refuse != nil {
		if err := r.refuse(entries); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range entries {
		r.lines = append(append(r.lines, e.Line...), '\n')
	}
	return nil
}

func (r *receiver) text() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Clone(r.lines)
}

func (r *receiver) route(name string) Route { return Route{Name: name, Receiver: r} }

// awaitCopyOf waits for the archive, and then wants each of its lines once and in order.
func (r *receiver) awaitCopyOf(t *testing.T, b *bus.Bus, dir string) {
	t.Helper()
	want := archived(t, b, dir)
	lt.Eventually(t, "the sink to catch up", func() bool { return len(r.text()) >= len(want) })
	if got := r.text(); !bytes.Equal(got, want) {
		t.Errorf("the sink has %d bytes that differ from the archive's %d", len(got), len(want))
	}
}

func archived(t *testing.T, b *bus.Bus, dir string) (text []byte) {
	t.Helper()
	lt.Check(t, Archived(t.Context(), b))
	for line, err := range archive.Lines(dir) {
		lt.Check(t, err)
		text = append(append(text, line...), '\n')
	}
	return text
}

// makeCalls is one writer's life.
func makeCalls(t testing.TB, b *bus.Bus, calls int) {
	t.Helper()
	w := lt.NewWriter(t, b, 0)
	var callers errgroup.Group
	callers.SetLimit(8)
	for i := range calls {
		callers.Go(func() error { return w.Access(t.Context(), lt.Call(fmt.Sprint(i))) })
	}
	lt.Check(t, errors.Join(callers.Wait(), w.Close()))
}

// start runs a fleet's forwarder until stop is called or the test ends.
func start(t testing.TB, b *bus.Bus, dir string, routes ...Route) (f *Forwarder, stop func()) {
	t.Helper()
	f = lt.Must(Start(t.Context(), Config{Bus: b, Logger: quiet, ArchiveDir: dir, Archive: &Archive{Name: "archive"}, Routes: routes}))(t)
	stop = sync.OnceFunc(func() { lt.Check(t, f.Close()) })
	t.Cleanup(stop)
	return f, stop
}

func awaitTrimmed(t *testing.T, b *bus.Bus) {
	t.Helper()
	lt.Eventually(t, "the stream to be trimmed", func() bool {
		extent := lt.Must(b.Extent(t.Context()))(t)
		return extent.First == extent.Last
	})
}
