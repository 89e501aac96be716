package bus_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
	"github.com/sluice/sluice/ledger/bus/bustest"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

func spent(t testing.TB, b *bus.Bus, key string) (tokens int64) {
	t.Helper()
	for _, s := range lt.Must(b.Spent(t.Context(), key, time.Now().Add(-time.Hour)))(t) {
		tokens += s.Tokens
	}
	return tokens
}

func wantSpent(t *testing.T, b *bus.Bus, when string, want int64) {
	t.Helper()
	if got := spent(t, b, "orders"); got != want {
		t.Errorf("%s: %d tokens, want %d", when, got, want)
	}
}

func spend(t *testing.T, b *bus.Bus, seq uint64, tokens int64) {
	t.Helper()
	lt.Check(t, b.Append(t.Context(), &ledger.Batch{Writer: "w", Last: seq, Lines: []byte("line\n"), Spends: map[string]int64{"orders": tokens}}))
}

func trimAll(t *testing.T, b *bus.Bus) {
	t.Helper()
	lt.Check(t, b.Trim(t.Context(), lt.Must(b.Extent(t.Context()))(t).Last))
}

// readAll returns the stream's lines from where a sink left off, and acknowledges nothing.
func readAll(t *testing.T, b *bus.Bus) (text []byte) {
	t.Helper()
	sub := lt.Must(b.Subscribe(t.Context(), "test"))(t)
	defer sub.Close()
	for seq, last := uint64(0), lt.Must(b.Extent(t.Context()))(t).Last; seq < last; {
		for _, m := range lt.Must(sub.Next(t.Context()))(t) {
			seq, text = m.Seq, append(text, m.Lines...)
		}
	}
	return text
}

func TestTotalsOutliveTrimsRestartsAndLateRetries(t *testing.T) {
	dir := t.TempDir()
	b, stop := bustest.Start(t, dir, bus.Config{})
	wantSpent(t, b, "at first", 0)
	spend(t, b, 1, 1)
	spend(t, b, 2, 10)
	wantSpent(t, b, "unfolded", 11)
	lt.Check(t, b.Append(t.Context(), &ledger.Batch{Writer: "other", Last: 1, Lines: []byte("line\n")}))
	trimAll(t, b)
	wantSpent(t, b, "trimmed", 11)
	stop()

	// The server has now forgotten the batch's id, and stores the retry.
	b, stop = bustest.Start(t, dir, bus.Config{})
	spend(t, b, 2, 10)
	if last := lt.Must(b.Extent(t.Context()))(t).Last; last != 4 {
		t.Fatalf("the retry was not stored again: the stream ends at %d", last)
	}
	spend(t, b, 3, 100)
	wantSpent(t, b, "after a late retry", 111)
	trimAll(t, b)
	if old := lt.Must(b.Spent(t.Context(), "orders", time.Now().Add(time.Second)))(t); len(old) > 0 || spent(t, b, "other") != 0 {
		t.Errorf("spends of another time or budget are counted: %v", old)
	}
	stop()

	lt.Check(t, os.RemoveAll(filepath.Join(dir, "jetstream", "$G", "streams", "SLUICE_AUDIT")))
	b, _ = bustest.Start(t, dir, bus.Config{})
	spend(t, b, 4, 1000)
	wantSpent(t, b, "on a stream that was made again", 1111)
	trimAll(t, b)
	wantSpent(t, b, "and folded", 1111)
}

func TestTotalsAreNeverBehindWhileOthersTrim(t *testing.T) {
	server := lt.Must(bus.StartServer(t.TempDir(), slog.New(slog.DiscardHandler)))(t)
	defer server.Close()
	connect := func() *bus.Bus {
		b := lt.Must(bus.ConnectEmbedded(t.Context(), server.Dial, bus.Config{}))(t)
		t.Cleanup(b.Close)
		return b
	}
	ctx, stop := context.WithCancel(t.Context())
	var trimmers sync.WaitGroup
	defer trimmers.Wait()
	defer stop()
	var trims atomic.Int64
	for _, trimmer := range []*bus.Bus{connect(), connect()} {
		trimmers.Go(func() {
			for ctx.Err() == nil {
				if trimmer.Trim(ctx, 1<<40) == nil { // the other may have folded first
					trims.Add(1)
				}
			}
		})
	}
	b := connect()
	for seq := int64(1); (seq < 100 || trims.Load() < 20) && !t.Failed(); seq++ {
		spend(t, b, uint64(seq), 1)
		wantSpent(t, b, "just after the acknowledgement", seq)
	}
}

// lossy stores batches and, while losing is set, loses their acknowledgements.
type lossy struct {
	*bus.Bus
	losing atomic.Bool
}

func (l *lossy) Append(ctx context.Context, batch *ledger.Batch) error {
	if err := l.Bus.Append(ctx, batch); err != nil || !l.losing.Load() {
		return err
	}
	return context.DeadlineExceeded
}

func TestALostAcknowledgementWithholdsTheAnswerAndKeepsTheChain(t *testing.T) {
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	log := &lossy{Bus: b}
	w := lt.NewWriter(t, log, 2*time.Second)
	lt.Check(t, w.Access(t.Context(), lt.Call("before")))
	log.losing.Store(true)
	if err := w.Access(t.Context(), lt.Call("lost")); err == nil {
		t.Fatal("the call passed with no acknowledgement")
	}
	log.losing.Store(false)
	lt.Eventually(t, "service to resume", func() bool { return w.Access(t.Context(), lt.Call("after")) == nil })
	lt.Check(t, w.Close())

	text := readAll(t, b)
	notes := lt.Payloads[ledger.WithheldNote](t, text, ledger.EventWithheld)
	if report := lt.Verified(t, text); report.Calls != 3 || len(notes) != 1 || notes[0].RequestID != "lost" {
		t.Errorf("%d calls, notes %v", report.Calls, notes)
	}
	if tokens := spent(t, b, "orders"); tokens < 20 || tokens > 30 {
		t.Errorf("%d tokens for two answers and one withheld", tokens)
	}
}

func TestAFullStreamRefusesAndResumesAfterATrim(t *testing.T) {
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{MaxBytes: 1 << 20})
	w := lt.NewWriter(t, b, 0)
	call := lt.Call("large")
	call.SQL = strings.Repeat("x", 100<<10)
	var err error
	for i := 0; err == nil && i < 20; i++ {
		err = w.Access(t.Context(), call)
	}
	if !errors.Is(err, ledger.ErrFull) {
		t.Fatalf("got %v", err)
	}
	trimAll(t, b)
	lt.Eventually(t, "service to resume", func() bool { return w.Access(t.Context(), call) == nil })
}

func TestTheLargestBatchFitsInAMessage(t *testing.T) {
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	batch := &ledger.Batch{Writer: "w", Last: 1, Lines: make([]byte, 800<<10), Spends: map[string]int64{}}
	for i := range ledger.MaxBatchBudgets {
		batch.Spends[fmt.Sprint("any text, \r\n* > ", i)] = 1 << 62
	}
	lt.Check(t, b.Append(t.Context(), batch))
	if got := spent(t, b, "any text, \r\n* > 7"); got != 1<<62 {
		t.Errorf("%d tokens", got)
	}
}

func TestWritersSharePoliciesAndSeeEverySealThatNoOtherHas(t *testing.T) {
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	policy := json.RawMessage(`"` + strings.Repeat("x", 2<<20) + `"`)
	for range 2 {
		w := lt.NewWriter(t, b, 0)
		lt.Check(t, errors.Join(w.Policy(t.Context(), "digest", policy), w.Close()))
	}
	if parts := lt.Payloads[ledger.PolicyPart](t, readAll(t, b), ledger.EventPolicy); len(parts) != parts[0].Parts {
		t.Errorf("%d records for a policy of %d parts", len(parts), parts[0].Parts)
	}

	// Two writers end without having seen any other.
	for range 2 {
		var apart lt.Log
		lt.Check(t, lt.NewWriter(t, &apart, 0).Close())
		for _, batch := range apart.Batches() {
			lt.Check(t, b.Append(t.Context(), &batch))
		}
	}
	trimAll(t, b)
	lt.Check(t, lt.NewWriter(t, b, 0).Close())
	seals := lt.Payloads[struct{ Seen []ledger.SealRef }](t, readAll(t, b), ledger.EventSeal)
	if seen := seals[len(seals)-2].Seen; len(seen) != 3 {
		t.Errorf("the next writer saw %v", seen)
	}
}

func TestASubscriptionResumesInOrderAfterItsLastAck(t *testing.T) {
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	add := func(seq uint64) {
		lt.Check(t, b.Append(t.Context(), &ledger.Batch{Writer: "w", Last: seq, Lines: fmt.Append(nil, seq)}))
	}
	add(1)
	add(2)
	sub := lt.Must(b.Subscribe(t.Context(), "test"))(t)
	lt.Check(t, sub.Ack(t.Context(), lt.Must(sub.Next(t.Context()))(t)[0]))
	sub.Close()
	add(3)
	if got, delivered := string(readAll(t, b)), lt.Must(b.Delivered(t.Context(), "test"))(t); got != "23" || delivered != 1 {
		t.Errorf("read %q after message %d", got, delivered)
	}
}

func TestABacklogIsReadWholeWhereverAPullEnds(t *testing.T) {
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	for seq := range uint64(7) {
		spend(t, b, seq+1, 1)
	}
	b.SetPullLimits(2, 1<<20)
	wantSpent(t, b, "in pulls of two messages", 7)

	// The range is as wide as a message, so one of these limits is met exactly.
	for limit := 250; limit < 500; limit++ {
		b.SetPullLimits(100, limit)
		if got := string(readAll(t, b)); got != strings.Repeat("line\n", 7) {
			t.Fatalf("in pulls of %d bytes: %q", limit, got)
		}
	}
}

// BenchmarkRebuild reads a budget from b.N messages that were never folded, the worst case.
func BenchmarkRebuild(b *testing.B) {
	log, _ := bustest.Start(b, b.TempDir(), bus.Config{})
	var writers errgroup.Group
	writers.SetLimit(16)
	for i := range b.N {
		writers.Go(func() error {
			return log.Append(b.Context(), &ledger.Batch{Writer: fmt.Sprint(i), Last: 1, Lines: make([]byte, 1000), Spends: map[string]int64{"orders": 1}})
		})
	}
	lt.Check(b, writers.Wait())
	b.ResetTimer()
	if got := spent(b, log, "orders"); got != int64(b.N) {
		b.Errorf("%d tokens of %d", got, b.N)
	}
	b.StopTimer()
}
