package ledger_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/ledger"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

// gatedLog stores nothing until open is called.
func gatedLog() (log *lt.Log, open func()) {
	gate := make(chan struct{})
	return &lt.Log{Before: func(ctx context.Context, _ *ledger.Batch) error {
		select {
		case <-gate:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}}, func() { close(gate) }
}

func withheld(t *testing.T, log *lt.Log) (ids []string) {
	t.Helper()
	for _, note := range lt.Payloads[ledger.WithheldNote](t, log.Text(), ledger.EventWithheld) {
		ids = append(ids, note.RequestID)
	}
	return ids
}

func TestRecordsThatWaitShareBatchesUnderTheLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, open := gatedLog()
		w := lt.NewWriter(t, log, 0)
		var calls sync.WaitGroup
		for i := range 2000 {
			calls.Go(func() {
				call := lt.Call(fmt.Sprint(i))
				for key := range 3 {
					call.Spends = append(call.Spends, ledger.Spend{Key: fmt.Sprint(i, key), Tokens: 1})
				}
				call.SQL += strings.Repeat(" ", i%50/49*100_000)
				if err := w.Access(t.Context(), call); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		open()
		calls.Wait()
		// Every call has returned, so its record must be there already.
		if report := lt.Verified(t, log.Text()); report.Calls != 2000 || len(log.Batches()) > 20 {
			t.Errorf("%d calls in %d batches", report.Calls, len(log.Batches()))
		}
		var spent int64
		for _, batch := range log.Batches() {
			if spent += batch.Spends["orders"]; len(batch.Lines) > 900<<10 || len(batch.Spends) > ledger.MaxBatchBudgets {
				t.Errorf("a batch has %d bytes and %d budgets", len(batch.Lines), len(batch.Spends))
			}
		}
		if spent != 20_000 {
			t.Errorf("%d tokens", spent)
		}
	})
}

func TestAnOutageRefusesQuicklyAndNotesWhatWasWithheld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, open := gatedLog()
		w := lt.NewWriter(t, log, time.Second)
		if err := w.Access(t.Context(), lt.Call("waited")); err == nil {
			t.Fatal("a call passed without its record")
		}
		began := time.Now()
		refused, noted := w.Access(t.Context(), lt.Call("refused")), w.Withheld(t.Context(), "earlier", "token-budget")
		if refused == nil || noted == nil || time.Since(began) > 0 {
			t.Errorf("during the outage: %v and %v after %s", refused, noted, time.Since(began))
		}
		open()
		synctest.Wait()
		lt.Check(t, w.Access(t.Context(), lt.Call("after")))
		lt.Check(t, w.Close())

		if report := lt.Verified(t, log.Text()); report.Calls != 2 {
			t.Errorf("%d calls", report.Calls)
		}
		if diff := cmp.Diff([]string{"earlier", "waited"}, withheld(t, log)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestACallerThatLeavesIsStillRecordedAndMemoryIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, open := gatedLog()
		w := lt.NewWriter(t, log, 0)
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		call := lt.Call("gone")
		call.SQL = strings.Repeat("x", 200<<10)
		queued := 0
		for ; errors.Is(w.Access(gone, call), context.Canceled) && queued < 1000; queued++ {
			call.Decision = ledger.Deny // which has no answer to withhold
		}
		if err := w.Access(t.Context(), call); !errors.Is(err, ledger.ErrFull) || queued > 200 {
			t.Fatalf("after %d records: %v", queued, err)
		}
		open()
		lt.Check(t, w.Close())
		if report := lt.Verified(t, log.Text()); report.Calls != uint64(queued) || len(withheld(t, log)) != 1 {
			t.Errorf("%d of %d calls, withheld %v", report.Calls, queued, withheld(t, log))
		}
	})
}

func TestSealsComeOnlyWhileActiveAndAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &lt.Log{}
		w := lt.NewWriter(t, log, 0)
		time.Sleep(time.Minute + time.Millisecond)
		lt.Check(t, w.Access(t.Context(), lt.Call("1")))
		time.Sleep(time.Second)
		if got := lt.Verified(t, log.Text()).Writers[0]; got.Sealed != 4 || got.Stopped {
			t.Errorf("a second after the call: %+v", got)
		}
		time.Sleep(time.Minute)
		lt.Check(t, w.Close())
		if got := lt.Verified(t, log.Text()).Writers[0]; got.Sealed != 6 || !got.Stopped {
			t.Errorf("after Close: %+v", got)
		}
		if err := w.Access(t.Context(), lt.Call("2")); !errors.Is(err, ledger.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	})
}

func TestCloseGivesUpOnADeadLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, _ := gatedLog()
		if err := lt.NewWriter(t, log, 0).Close(); err == nil {
			t.Error("Close claims that the records are stored")
		}
	})
}

func TestAPolicyIsStoredOnceAndWhole(t *testing.T) {
	log := &lt.Log{}
	w := lt.NewWriter(t, log, 0)
	large := json.RawMessage(`["` + strings.Repeat("é", 1<<20) + `"]`)
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			if err := errors.Join(w.Policy(t.Context(), "small", json.RawMessage("{\n\"a\": \"\\u00e9\"}")), w.Policy(t.Context(), "large", large)); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	stored := map[string][]byte{}
	for _, part := range lt.Payloads[ledger.PolicyPart](t, log.Text(), ledger.EventPolicy) {
		stored[part.Digest] = append(append(stored[part.Digest], part.Document...), part.Chunk...)
	}
	if string(stored["small"]) != `{"a":"\u00e9"}` || !bytes.Equal(stored["large"], large) {
		t.Errorf("got %s and %d bytes", stored["small"], len(stored["large"]))
	}
	if err := w.Policy(t.Context(), "broken", json.RawMessage("{")); err == nil {
		t.Error("a policy that is not JSON was stored")
	}
}

type discard struct{ lt.Log }

func (*discard) Append(context.Context, *ledger.Batch) error { return nil }

// BenchmarkAccess is the writer's own cost: encoding, hashing and the hand-over.
func BenchmarkAccess(b *testing.B) {
	w, call := lt.NewWriter(b, &discard{}, 0), lt.Call("0123456789abcdef0123456789")
	var failed atomic.Bool
	b.ReportAllocs()
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if w.Access(context.Background(), call) != nil {
				failed.Store(true)
			}
		}
	})
	if failed.Load() {
		b.Error("a call failed")
	}
}
