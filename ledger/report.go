package ledger

import (
	"fmt"
	"strings"
	"time"
)

// Fault is a kind of damage to the ledger.
type Fault string

// The faults that Verify tells apart.
const (
	Malformed     Fault = "malformed"
	Edited        Fault = "edited"
	Removed       Fault = "removed"
	Inserted      Fault = "inserted"
	Reordered     Fault = "reordered"
	CutTail       Fault = "cut-tail"
	MissingWriter Fault = "missing-writer"
	UnknownKey    Fault = "unknown-key"
	NeverSealed   Fault = "never-sealed"
)

// Problem is one fault, among the records From to To of a writer.
type Problem struct {
	Fault  Fault  `json:"fault"`
	Writer string `json:"writer,omitempty"`
	From   uint64 `json:"from,omitempty"`
	To     uint64 `json:"to,omitempty"`
	// Line is the line of the input, from 1, at which it showed. It is 0 for
	// what shows only at the end.
	Line   uint64 `json:"line,omitempty"`
	Detail string `json:"detail"`
}

func (p Problem) String() string {
	var where []string
	if p.Writer != "" {
		where = append(where, "writer "+p.Writer, span(p.From, p.To))
	}
	if p.Line != 0 {
		where = append(where, fmt.Sprintf("at line %d", p.Line))
	}
	return fmt.Sprintf("%s: %s: %s", p.Fault, strings.Join(where, ", "), p.Detail)
}

func span(from, to uint64) string {
	if from == to {
		return fmt.Sprintf("record %d", from)
	}
	return fmt.Sprintf("records %d to %d", from, to)
}

// WriterReport is what Verify found of one writer.
type WriterReport struct {
	Writer string `json:"writer"`
	// First and Last are the lowest and highest seq present.
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// FirstTime is the date of the first record found.
	FirstTime time.Time `json:"firstTime"`
	// Sealed is the seq of the newest good seal. No seal covers the records after it.
	Sealed uint64 `json:"sealed"`
	// Stopped is false for a writer that was killed or is still running.
	Stopped bool `json:"stopped"`
}

// Report is the result of Verify.
type Report struct {
	// Records counts the records in the range, and Calls the data_access records among them.
	Records uint64 `json:"records"`
	Calls   uint64 `json:"calls"`
	// Writers are those that bear on the range, in order of first appearance.
	Writers  []WriterReport `json:"writers"`
	Problems []Problem      `json:"problems"`
	// MoreProblems counts those past the first 1,000, which are not listed.
	MoreProblems uint64 `json:"moreProblems"`
	// HeadChecked is true when a head was given that is not from before the range, or trimmed.
	HeadChecked bool `json:"headChecked"`
	// Head is the line of the newest good seal, to keep elsewhere for a later check.
	Head string `json:"head"`
}

// OK reports whether no fault was found.
func (r *Report) OK() bool { return len(r.Problems) == 0 }

// Notes says, in sentences, what the result does not vouch for.
func (r *Report) Notes() []string {
	var notes []string
	if r.Records == 0 {
		notes = append(notes, "no records were found, so nothing was checked")
	}
	for _, w := range r.Writers {
		if w.First > 1 {
			notes = append(notes, fmt.Sprintf("writer %s is checked from record %d on, dated %s: its earlier records are not there",
				w.Writer, w.First, w.FirstTime.UTC().Format(time.RFC3339)))
		}
		if w.Stopped {
			continue
		}
		note := fmt.Sprintf("writer %s has not recorded its stop: it is still running, or was killed", w.Writer)
		if w.Sealed < w.Last {
			note += "; no seal covers its " + span(max(w.Sealed+1, w.First), w.Last)
		}
		notes = append(notes, note)
	}
	if !r.HeadChecked {
		notes = append(notes, "the end is unchecked: a ledger cut back to an earlier seal looks whole, so pass --head with a recent seal kept elsewhere")
	}
	return notes
}
