package usage_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/forwarder/usage"
	"github.com/sluice/sluice/ledger"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

var open time.Time

func share(product, expose string, tokens int64) ledger.ExposeShare {
	return ledger.ExposeShare{ProductID: product, ExposeID: expose, Tokens: tokens}
}

func allowed(request string, tokens int64, shares ...ledger.ExposeShare) ledger.Access {
	return ledger.Access{RequestID: request, Decision: ledger.Allow, ModelID: "m", Tokens: tokens, Exposes: shares}
}

func wantRows(t *testing.T, report *usage.Report, want ...string) {
	t.Helper()
	var got []string
	for _, row := range report.Rows {
		got = append(got, fmt.Sprint(row.Key, row.Counts))
	}
	if diff := cmp.Diff(want, append(got, fmt.Sprint(report.Total))); diff != "" {
		t.Errorf("{tokens calls allowed denials errors withheld records}:\n%s", diff)
	}
}

func TestTheNumbers(t *testing.T) {
	w, s := newScript(), newSources(t)
	batches := []string{
		w.call("a", at(-1), allowed("join", 100, share("sales", "orders", 34), share("sales", "items", 33), share("hr", "orders", 33))),
		w.call("a", at(0), allowed("lost", 1000, share("sales", "orders", 1000))),
		w.call("b", at(1), allowed("lost", 7, share("sales", "orders", 7))),
		w.call("b", at(2), ledger.Access{Decision: ledger.Deny, Count: 40, Exposes: []ledger.ExposeShare{share("sales", "orders", 0)}}),
		w.call("b", at(3), ledger.Access{Decision: ledger.ToolError, ModelID: "m"}),
		w.call("b", at(4), allowed("truncated", 5, share("sales", "items", 3))),
		w.note("a", at(600), "lost"),
		w.note("a", at(601), "lost"),
	}
	s.deliver(batches...)
	s.deliver(batches[1:5]...)

	const total = "{112 45 3 40 1 1 6}"
	wantRows(t, s.usage(open, at(5), "expose"),
		"[sales orders] {41 43 2 40 0 1 4}", "[sales items] {36 2 2 0 0 0 2}", "[hr orders] {33 1 1 0 0 0 1}", "[ ] {2 2 1 0 1 0 2}", total)
	wantRows(t, s.usage(open, at(5), "product"), "[sales] {77 44 3 40 0 1 5}", "[hr] {33 1 1 0 0 0 1}", "[] {2 2 1 0 1 0 2}", total)
	wantRows(t, s.usage(open, open, "model", "hour"),
		"[m 2026-10-31T23:00:00Z] {100 1 1 0 0 0 1}", "[m 2026-11-01T00:00:00Z] {12 4 2 0 1 1 4}", "[ 2026-11-01T00:00:00Z] {0 40 0 40 0 0 1}", total)
	wantRows(t, s.usage(at(0), at(1), "day"), "[2026-11-01] {0 1 0 0 0 1 1}", "{0 1 0 0 0 1 1}")
	wantRows(t, s.usage(at(0).Add(1), at(1).Add(1)), "[] {7 1 1 0 0 0 1}", "{7 1 1 0 0 0 1}")
	wantRows(t, s.usage(time.Unix(-1e10, 0), time.Unix(1e11, 0)), "[] "+total, total)
}

func TestCompleteness(t *testing.T) {
	w, s := newScript(), newSources(t)
	old := w.call("a", at(0), allowed("1", 1)) + w.seal("a", at(0))
	hidden := w.call("b", at(10), allowed("2", 1)) + w.seal("b", at(10))
	middle := w.call("a", at(20), allowed("3", 1)) + w.seal("a", at(20))
	hole := w.call("a", at(30), allowed("4", 1)) + w.seal("a", at(30))
	live := w.call("a", at(40), allowed("5", 1)) + w.seal("a", at(40)) + w.call("a", at(60), allowed("6", 1))
	want := func(since, complete time.Time, gaps string) {
		t.Helper()
		report := s.usage(since, open)
		var got []string
		for _, g := range report.Gaps {
			got = append(got, fmt.Sprintf("%s %d-%d", g.Writer, g.First, g.Last))
		}
		if !report.CompleteUntil.Equal(complete) || strings.Join(got, ", ") != gaps {
			t.Errorf("complete until %v with gaps %q; want %v and %q", report.CompleteUntil, got, complete, gaps)
		}
	}
	want(open, open, "")
	s.deliver(live)
	want(open, open, "a 1-6")
	want(at(45), at(59), "")
	s.deliver(old, middle)
	want(open, open, "b 1-2, a 5-6")
	want(at(15), at(19), "a 5-6")
	s.deliver(hidden)
	want(open, at(19), "a 5-6")
	s.deliver(hole)
	want(open, at(59), "")
	if got := s.usage(open, at(50)).CompleteUntil; !got.Equal(at(50)) {
		t.Errorf("a range that is whole is complete until %v", got)
	}

	current := inArchive(s.batches...)
	current.Current = at(500)
	if got := lt.Must(current.Usage(usage.Query{}))(t).CompleteUntil; !got.Equal(at(499)) {
		t.Errorf("an idle archive that is up to date is complete until %v", got)
	}
}

func TestAnArchiveThatGrowsIsCountedAsItWas(t *testing.T) {
	w := newScript()
	text := w.call("a", at(0), allowed("1", 1)) + w.call("a", at(0), allowed("2", 10)) + w.note("a", at(0), "2")
	growing := usage.Archive{Lines: func(yield func([]byte, error) bool) {
		inArchive(text).Lines(yield)
		text += w.call("a", at(1), allowed("3", 100)) + w.note("a", at(1), "3")
	}}
	wantRows(t, lt.Must(growing.Usage(usage.Query{}))(t), "[] {1 2 1 0 0 1 2}", "{1 2 1 0 0 1 2}")
}

func TestDimensionsAsPeopleTypeThem(t *testing.T) {
	got := lt.Must(usage.ParseDimensions([]string{"Model", "use-case", "useCase", "expose", "claim:Cost-Centre", "model"}))(t)
	if want := "[model use_case product expose claim:Cost-Centre]"; fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
	for _, name := range []string{"colour", "claim:", "model; DROP TABLE sluice_records"} {
		if _, err := usage.ParseDimensions([]string{name}); err == nil || !strings.Contains(err.Error(), "choose from") {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func BenchmarkArchive(b *testing.B) {
	w := newScript()
	archive := usage.Archive{Lines: func(yield func([]byte, error) bool) {
		before, after, _ := strings.Cut(strings.TrimSpace(w.call("a", midnight, *lt.Call("r"))), `"seq":1`)
		var line []byte
		for seq := 1; b.Loop(); seq++ {
			line = fmt.Appendf(line[:0], `%s"seq":%d%s`, before, seq, after)
			yield(line, nil)
		}
	}}
	report := lt.Must(archive.Usage(usage.Query{By: []usage.Dimension{usage.Model, usage.Tenant}}))(b)
	b.ReportMetric(float64(report.Total.Records)/b.Elapsed().Seconds(), "records/s")
}
