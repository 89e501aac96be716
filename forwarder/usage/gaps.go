package usage

import (
	"slices"
	"sort"
	"time"

	"github.com/sluice/sluice/ledger"
)

// margin widens each gap. A record is dated before it is stored, but one whose
// answer left waited seconds at most, and so did the note of a withheld answer.
// The rest of the minute is for clocks that differ.
const margin = time.Minute

// Gap is a period whose numbers may be wrong, because a writer's records First
// to Last are missing. It is told from the records themselves, so it does not
// matter in what order or by what way they arrived.
//
// One gap has no writer: what is newer than the source's newest record.
type Gap struct {
	Writer string    `json:"writer"`
	First  uint64    `json:"first"`
	Last   uint64    `json:"last"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
}

func newGap(writer string, first, last uint64, after, before time.Time) Gap {
	return Gap{writer, first, last, later(after.Add(-margin), Beginning).UTC(), before.Add(margin).UTC()}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

type position struct {
	seq uint64
	at  time.Time
}

// run is consecutive records of one writer.
type run struct{ first, last position }

// holdings are the records that a source has. A whole chain takes one run.
type holdings struct {
	runs   map[string][]run
	seen   map[string]ledger.SealRef
	newest time.Time
}

func newHoldings() *holdings {
	return &holdings{runs: map[string][]run{}, seen: map[string]ledger.SealRef{}}
}

// find returns the index of the run that has a record, or else of the next.
func (h *holdings) find(writer string, seq uint64) (i int, found bool) {
	runs := h.runs[writer]
	i = sort.Search(len(runs), func(i int) bool { return runs[i].last.seq >= seq })
	return i, i < len(runs) && runs[i].first.seq <= seq
}

// add reports whether the record is new.
func (h *holdings) add(e *Entry) bool {
	i, found := h.find(e.Writer, e.Seq)
	if found {
		return false
	}
	runs, p := h.runs[e.Writer], position{e.Seq, e.Time}
	if i > 0 && runs[i-1].last.seq+1 == p.seq {
		i--
		runs[i].last = p
	} else {
		runs = slices.Insert(runs, i, run{p, p})
	}
	if i+1 < len(runs) && runs[i+1].first.seq == p.seq+1 {
		runs[i].last = runs[i+1].last
		runs = slices.Delete(runs, i+1, i+2)
	}
	h.runs[e.Writer], h.newest = runs, later(h.newest, e.Time)
	for _, ref := range e.Seen {
		if ref.Seq > h.seen[ref.Writer].Seq {
			h.seen[ref.Writer] = ref
		}
	}
	return true
}

// gaps takes the time at which the source was known to lack nothing that the stream had, or zero.
func (h *holdings) gaps(current time.Time) []Gap {
	gaps := []Gap{newGap("", 0, 0, later(h.newest, current), End)}
	last := map[string]position{}
	for writer, runs := range h.runs {
		for _, r := range runs {
			if previous := last[writer]; r.first.seq > previous.seq+1 {
				gaps = append(gaps, newGap(writer, previous.seq+1, r.first.seq-1, previous.at, r.first.at))
			}
			last[writer] = r.last
		}
	}
	for writer, ref := range h.seen {
		if held := last[writer]; ref.Seq > held.seq {
			gaps = append(gaps, newGap(writer, held.seq+1, ref.Seq, held.at, ref.Time))
		}
	}
	return gaps
}
