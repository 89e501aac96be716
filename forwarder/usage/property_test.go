package usage_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/forwarder/usage"
	"github.com/sluice/sluice/ledger"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

var texts = []string{"", "a", "A", "a ", "'); DROP TABLE sluice_records; --", `\`, `\N`, "{x:String}?$1", "tab\tline\n\x00\x1b[2J", "naïve 日本", "\xff"}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomCall(r *rand.Rand, request string) ledger.Access {
	a := ledger.Access{
		RequestID: request, Decision: pick(r, ledger.Allow, ledger.Allow, ledger.Deny, ledger.ToolError),
		ModelID: pick(r, texts...), TenantID: pick(r, texts...), Subject: pick(r, texts...), Tool: pick(r, texts...), UseCase: pick(r, texts...),
		Claims: map[string]string{pick(r, texts...): pick(r, texts...), pick(r, texts...): pick(r, texts...)},
	}
	for range r.IntN(4) {
		s := share(pick(r, "p", "q"), pick(r, "x", "y"), 0)
		if a.Decision == ledger.Allow {
			s.Tokens = r.Int64N(1000)
		}
		a.Exposes, a.Tokens = append(a.Exposes, s), a.Tokens+s.Tokens
	}
	if a.Decision == ledger.Deny {
		a.Count = r.Int64N(3) * 25
	}
	return a
}

// randomLedger returns sealed batches in the stream's order, of writers that
// come, idle and vanish, with the tokens that their callers got. A batch that
// is stored long after its date is all withheld, as a writer has it.
func randomLedger(r *rand.Rand) (batches []string, end time.Time, delivered int64) {
	w, now := newScript(), at(-300)
	for step := range 80 {
		now = now.Add(pick(r, time.Microsecond, time.Second, 5*time.Minute, 25*time.Minute))
		writer, dated, late := fmt.Sprint("w", step/20+r.IntN(3)), now, r.IntN(10) == 0
		if late {
			dated = now.Add(-10 * time.Minute)
		}
		var calls, notes string
		var lost []string
		for i := range r.IntN(6) {
			a := randomCall(r, fmt.Sprint(step, "-", i))
			calls += w.call(writer, dated, a)
			if late || r.IntN(8) == 0 {
				lost = append(lost, a.RequestID)
			} else {
				delivered += a.Tokens
			}
		}
		for _, request := range lost {
			notes += w.note(writer, now, request)
		}
		batches = append(batches, calls+notes+w.seal(writer, now))
	}
	return batches, now, delivered
}

func randomTime(r *rand.Rand, end time.Time) time.Time {
	return pick(r, open, at(-300).Add(time.Duration(r.Int64N(int64(end.Sub(at(-300)))))))
}

func TestBothSourcesAgree(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, s := rand.New(rand.NewPCG(seed, 0)), newSources(t)
			batches, end, delivered := randomLedger(r)
			ask := func() {
				var by []string
				for range r.IntN(4) {
					by = append(by, pick(r, "model", "tenant", "subject", "product", "expose", "tool", "use_case", "hour", "day",
						"claim:"+pick(r, texts[1:]...), "claim:"+pick(r, texts[1:]...)))
				}
				report := s.usage(randomTime(r, end), randomTime(r, end), by...)
				sum := report.Total.Tokens
				for _, row := range report.Rows {
					sum -= row.Tokens
				}
				if sum != 0 {
					t.Errorf("by %q, the rows miss %d tokens", by, sum)
				}
			}
			for range 5 {
				from := r.IntN(len(batches))
				s.deliver(append([]string{"not a record\n"}, batches[from:min(len(batches), from+r.IntN(30))]...)...)
				ask()
				ask()
			}
			r.Shuffle(len(batches), func(i, j int) { batches[i], batches[j] = batches[j], batches[i] })
			s.deliver(batches...)
			for range 5 {
				ask()
			}
			if all := s.usage(open, open); all.Total.Tokens != delivered || len(all.Gaps) > 0 {
				t.Errorf("%d tokens were delivered, and the report has %d with gaps %v", delivered, all.Total.Tokens, all.Gaps)
			}
		})
	}
}

// A source holds a backfill that is under way and the stream's records since it joined.
func TestWhatIsCalledCompleteNeverChanges(t *testing.T) {
	vouched := 0
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		batches, end, _ := randomLedger(r)
		cuts := []int{r.IntN(len(batches)), r.IntN(len(batches)), r.IntN(len(batches))}
		slices.Sort(cuts)
		partial := inArchive(slices.Concat(batches[cuts[1]:cuts[2]], batches[:cuts[0]])...)
		q := usage.Query{Since: randomTime(r, end)}
		if q.Until = lt.Must(partial.Usage(q))(t).CompleteUntil; q.Until.IsZero() {
			continue
		}
		vouched++
		got, want := lt.Must(partial.Usage(q))(t).Total, lt.Must(inArchive(batches...).Usage(q))(t).Total
		if got.Tokens != want.Tokens || got.Allowed != want.Allowed {
			t.Errorf("seed %d: %+v became %+v", seed, got, want)
		}
	}
	if vouched < 50 {
		t.Errorf("only %d reports were complete at all", vouched)
	}
}
