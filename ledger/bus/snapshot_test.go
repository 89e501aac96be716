package bus_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
	"github.com/sluice/sluice/ledger/bus/bustest"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

func TestVerifyAllowsForTrimmingAndLateRetries(t *testing.T) {
	var stored lt.Log
	w := lt.NewWriter(t, &stored, 0)
	for i := range 4 {
		lt.Check(t, w.Access(t.Context(), lt.Call(fmt.Sprint("r", i))))
	}
	lt.Check(t, w.Close())
	// The start, four calls, the stop, and any seal that a slow machine adds.
	batches := stored.Batches()
	last := len(batches) - 1

	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	var id uint64
	store := func(batch ledger.Batch) {
		id++
		batch.Last = id // the server has forgotten the id of a batch that is retried late
		lt.Check(t, b.Append(t.Context(), &batch))
	}
	want := func(records uint64, faults string) {
		t.Helper()
		report := lt.Must(b.Verify(t.Context(), lt.Options(t)))(t)
		var got string
		for _, p := range report.Problems {
			got += string(p.Fault)
		}
		if got != faults || report.Records != records {
			t.Errorf("%d records with faults %v; want %d and %q", report.Records, report.Problems, records, faults)
		}
	}
	want(0, "")
	for _, batch := range batches {
		store(batch)
	}
	all := batches[last].Last
	want(all, "")
	store(batches[1])
	store(batches[3])
	want(all, "")
	lt.Check(t, b.Trim(t.Context(), bus.Position{Seq: 3, Time: time.Now()}, 0))
	want(all-batches[2].Last, "")

	altered := batches[last]
	altered.Lines = bytes.Replace(altered.Lines, []byte("{}"), []byte("[]"), 1)
	store(altered)
	want(all-batches[2].Last+2, "inserted")
}
