package bus_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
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

// everything is a position past every message.
func everything() bus.Position { return bus.Position{Seq: 1 << 40, Time: time.Now().Add(time.Hour)} }

func trimAll(t *testing.T, b *bus.Bus) {
	t.Helper()
	lt.Check(t, b.Trim(t.Context(), everything(), 0))
}

// readAll returns the stream's lines.
func readAll(t *testing.T, b *bus.Bus) (text []byte) {
	t.Helper()
	sub := lt.Must(b.Subscribe(t.Context(), 1))(t)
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
				if trimmer.Trim(ctx, everything(), 0) == nil { // the other may have folded first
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

func TestArchivedMessagesAreKeptWhileTheyAreYoungAndThereIsRoom(t *testing.T) {
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{MaxBytes: 8 << 20})
	var seq uint64
	add := func(messages int) {
		for range messages {
			seq++
			lt.Check(t, b.Append(t.Context(), &ledger.Batch{Writer: "w", Last: seq, Lines: make([]byte, 100<<10)}))
		}
	}
	trim := func(archived uint64, keep time.Duration) bus.Extent {
		lt.Check(t, b.Trim(t.Context(), bus.Position{Seq: archived, Time: time.Now()}, keep))
		return lt.Must(b.Extent(t.Context()))(t)
	}
	add(10)
	if extent := trim(seq, time.Hour); extent.First != 1 {
		t.Errorf("young messages were trimmed: %+v", extent)
	}
	time.Sleep(2 * time.Second)
	add(10)
	if extent := trim(seq, time.Since(lt.Must(b.TimeOf(t.Context(), 10))(t))-time.Second); extent.First != 11 {
		t.Errorf("want the ten old ones trimmed: %+v", extent)
	}
	add(50)
	if extent := trim(15, time.Hour); extent.First != 16 {
		t.Errorf("want what is archived trimmed, and no more: %+v", extent)
	}
	if extent := trim(seq, time.Hour); extent.Bytes > extent.Room || extent.Bytes < extent.Room/2 {
		t.Errorf("want room made, and no more: %+v", extent)
	}
}

func TestALeaseHasOneHolderAndFencesTheLast(t *testing.T) {
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	sinks := lt.Must(b.Sinks(t.Context()))(t)
	take := func() (*bus.Lease, uint64) {
		lease, progress, err := sinks.Take(t.Context(), "siem")
		lt.Check(t, err)
		return lease, progress.Through.Seq
	}
	first, _ := take()
	lt.Check(t, first.Commit(t.Context(), bus.Progress{Through: bus.Position{Seq: 7}}))
	if second, _ := take(); second != nil {
		t.Fatal("a lease was taken from a holder that answers")
	}
	first.Release()
	if second, seq := take(); second == nil || seq != 7 {
		t.Fatalf("got lease %v at %d", second, seq)
	}
	if err := first.Commit(t.Context(), bus.Progress{}); !errors.Is(err, bus.ErrLeaseLost) {
		t.Errorf("the last holder's commit: %v", err)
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

// fill stores messages that spend a token each.
func fill(t testing.TB, b *bus.Bus, messages int) {
	t.Helper()
	var writers errgroup.Group
	for writer := range 16 {
		writers.Go(func() (err error) {
			for i := writer; i < messages && err == nil; i += 16 {
				err = b.Append(t.Context(), &ledger.Batch{Writer: fmt.Sprint(writer), Last: uint64(i + 1), Lines: make([]byte, 100), Spends: map[string]int64{"orders": 1}})
			}
			return err
		})
	}
	lt.Check(t, writers.Wait())
}

// fleet returns connections to one server that does not sync, so that it is quick to fill.
func fleet(t testing.TB) (connect func() *bus.Bus) {
	server := lt.Must(bus.StartUnsyncedServer(t.TempDir()))(t)
	t.Cleanup(server.Close)
	return func() *bus.Bus {
		b := lt.Must(bus.ConnectEmbedded(t.Context(), server.Dial, bus.Config{}))(t)
		t.Cleanup(b.Close)
		return b
	}
}

func keepFolding(t testing.TB, b *bus.Bus) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var folding sync.WaitGroup
	folding.Go(func() { b.KeepFolding(ctx) })
	return func() { cancel(); folding.Wait() }
}

func TestReplicasFoldWhileNoForwarderDoes(t *testing.T) {
	connect := fleet(t)
	b := connect()
	defer keepFolding(t, b)()
	defer keepFolding(t, connect())()
	fill(t, b, 10_000)
	lt.Eventually(t, "a fold", func() bool { return b.Folded(t.Context()) == 10_000 })
	wantSpent(t, connect(), "after the replicas' folds", 10_000)
}

var rebuildRecords = flag.Int("rebuild-records", 1_000_000, "the records in the window of BenchmarkRebuild")

// BenchmarkRebuild reads a budget on a new connection, while no forwarder runs.
// Each record is a message of its own, the worst case. Run it with -benchtime 1x.
func BenchmarkRebuild(b *testing.B) {
	connect := fleet(b)
	replica := connect()
	stop := keepFolding(b, replica)
	fill(b, replica, *rebuildRecords)
	stop()
	for b.Loop() {
		if got := spent(b, connect(), "orders"); got != int64(*rebuildRecords) {
			b.Fatalf("%d tokens of %d", got, *rebuildRecords)
		}
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/rebuild")
}
