package ledger

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"
)

const maxProblems = 1000

// byteOrderMark begins a copy that some Windows tools have saved.
var byteOrderMark = []byte("\ufeff")

// VerifyOptions says what a ledger is checked against.
type VerifyOptions struct {
	// Keys are the trusted keys: one for each secret that has been in use.
	Keys []PublicKey
	// Head is the line of a seal that was kept elsewhere. It may be empty.
	Head []byte
	// Since and Until, where set, choose the records to count and the faults to
	// report. Records from before Since may be absent, as after retention.
	Since, Until time.Time
	// Trimmed, if set, says that records from before then may be absent, though
	// those that are there are checked.
	Trimmed time.Time
}

// Altered is the error with which a source yields a line that it holds in two
// forms that disagree. It is reported as an edit, whatever the range.
type Altered string

func (a Altered) Error() string { return string(a) }

// Verify checks lines in which each writer's records are in their own order.
// Its memory grows with the number of writers, not of records. An error means
// that it could not check; what it finds is in the report.
func Verify(lines iter.Seq2[[]byte, error], opts VerifyOptions) (*Report, error) {
	if len(opts.Keys) == 0 {
		return nil, errors.New("verifying needs a public key: `sluice audit key` prints it")
	}
	v := verifier{keys: opts.Keys, period: newPeriod(opts.Since, opts.Until), chains: map[string]*chainState{}, inRange: true}
	if v.gone = opts.Since; opts.Trimmed.After(v.gone) {
		v.gone = opts.Trimmed
	}
	if err := v.expectHead(bytes.TrimSpace(bytes.TrimPrefix(opts.Head, byteOrderMark))); err != nil {
		return nil, fmt.Errorf("the head cannot be used: %w", err)
	}
	for line, err := range lines {
		altered, isAltered := errors.AsType[Altered](err)
		if err != nil && !isAltered {
			return nil, err
		}
		if v.line++; v.line == 1 {
			line = bytes.TrimPrefix(line, byteOrderMark)
		}
		if isAltered {
			v.checkAltered(line, altered)
		} else if len(line) > 0 {
			v.check(line)
		}
	}
	v.line = 0
	for _, c := range v.order {
		v.finish(c)
	}
	return &v.report, nil
}

type verifier struct {
	keys   []PublicKey
	period period
	// gone is the time before which the starts of chains may be absent.
	gone   time.Time
	report Report
	line   uint64
	// inRange is true of the last record, and stands for the lines after it that have no date.
	inRange bool
	// newest is the time of report.Head.
	newest time.Time
	chains map[string]*chainState
	order  []*chainState
	head   SealRef
}

func (v *verifier) expectHead(line []byte) error {
	if len(line) == 0 {
		return nil
	}
	seal, err := ParseSeal(line)
	if err != nil {
		return err
	}
	if !slices.Contains(v.keys, seal.key) {
		return fmt.Errorf("it is signed by key %s, which was not given", seal.key)
	}
	v.head, v.report.HeadChecked = seal.SealRef, !seal.Time.Before(v.gone)
	v.expect(seal.SealRef)
	for _, ref := range seal.Seen {
		v.expect(ref)
	}
	return nil
}

func (v *verifier) chain(writer []byte) *chainState {
	c := v.chains[string(writer)]
	if c == nil {
		c = &chainState{WriterReport: WriterReport{Writer: string(writer)}, suspect: 1}
		v.chains[c.Writer] = c
		v.order = append(v.order, c)
	}
	return c
}

func (v *verifier) check(line []byte) {
	r, err := Parse(line)
	if err != nil {
		if v.inRange {
			v.add(Problem{Fault: Malformed, Line: v.line, Detail: err.Error()})
		}
		return
	}
	if v.inRange = v.period.includes(r.Timestamp); v.inRange {
		v.report.Records++
		if r.Is(EventAccess) {
			v.report.Calls++
		}
	}
	c := v.chain(r.Writer)
	if r.Seq <= c.Last {
		v.placeLate(c, r, sha256.Sum256(line))
	} else {
		v.extend(c, r, sha256.Sum256(line))
	}
	if r.Is(EventSeal) && v.checkSeal(c, r.Seq, line) && r.Seq == c.Last {
		v.endStretch(c, r)
	} else if r.Seq == c.Last {
		v.date(c, r.Timestamp)
	}
}

func (v *verifier) checkAltered(line []byte, how Altered) {
	r, err := Parse(line)
	if err != nil {
		v.add(Problem{Fault: Malformed, Line: v.line, Detail: string(how)})
		return
	}
	c := v.chain(r.Writer)
	if r.Seq != c.Last || sha256.Sum256(line) != c.last {
		v.check(line)
	}
	v.blame(c, Problem{Fault: Edited, Writer: c.Writer, From: r.Seq, To: r.Seq, Line: v.line, Detail: string(how)})
}

// checkSeal reports whether the seal is good.
func (v *verifier) checkSeal(c *chainState, seq uint64, line []byte) bool {
	from := min(c.suspect, seq)
	c.suspect = seq + 1
	seal, err := ParseSeal(line)
	if err != nil {
		v.fault(c, Edited, from, seq, "the seal over them is bad: "+err.Error())
		return false
	}
	if !slices.Contains(v.keys, seal.key) {
		v.fault(c, UnknownKey, from, seq, fmt.Sprintf("sealed with key %s, which was not given: forged, unless it is the key of an earlier secret", seal.key))
		return false
	}
	v.compare(c, seal.SealRef, v.head)
	v.compare(c, seal.SealRef, c.seen)
	if seq > c.Sealed {
		c.Sealed, c.newest, c.Stopped = seq, seal.SealRef, seal.Final
	}
	for _, ref := range seal.Seen {
		v.expect(ref)
	}
	if !seal.Time.Before(v.newest) {
		v.report.Head, v.newest = string(line), seal.Time
	}
	return true
}

// expect notes that a trusted seal says that another exists.
func (v *verifier) expect(ref SealRef) {
	c := v.chain([]byte(ref.Writer))
	if !ref.Time.Before(v.gone) && (c.kept == 0 || ref.Seq < c.kept) {
		c.kept = ref.Seq
	}
	if v.period.begunBy([]byte(stamp(ref.Time))) && ref.Seq > c.seen.Seq {
		c.seen = ref
		v.compare(c, c.newest, ref)
	}
}

// compare catches a chain that was rewritten by someone who holds a trusted key, and so could choose its dates.
func (v *verifier) compare(c *chainState, found, expected SealRef) {
	if found.Writer == expected.Writer && found.Seq == expected.Seq && found.Hash != expected.Hash {
		v.blame(c, Problem{Edited, c.Writer, c.First, found.Seq, v.line, "the seal over them is not the one that was seen elsewhere"})
	}
}

func (v *verifier) finish(c *chainState) {
	const evidence = "the head or another writer's seal has seen its seal at the last of these"
	if c.Last == 0 {
		if c.kept > 0 {
			v.blame(c, Problem{MissingWriter, c.Writer, 1, c.seen.Seq, 0, evidence})
		}
		return
	}
	// A seal that is lost after the range may have been the only one to see a writer within it.
	if !c.passed && (c.early && c.stretch.begun || c.seen.Seq > c.Sealed) {
		v.admit(c)
	}
	if !v.gone.IsZero() && c.kept > 0 && c.kept < c.First {
		v.blame(c, Problem{Removed, c.Writer, c.kept, c.First - 1, 0, "another seal has seen the first of these, and dates it too late to have expired"})
	}
	if c.Writer == v.head.Writer && c.First <= v.head.Seq && c.seen.Seq >= v.head.Seq {
		v.report.HeadChecked = true // old enough to be gone, but it is not
	}
	v.reportGaps(c)
	switch {
	case c.seen.Seq > c.Last:
		v.fault(c, CutTail, c.Last+1, c.seen.Seq, evidence)
	case c.faulty:
	case c.seen.Seq > c.Sealed && c.seen.Seq >= c.First:
		v.fault(c, Edited, c.Sealed+1, c.seen.Seq, evidence+", and it is gone")
	case c.Sealed == 0 && c.First <= 2:
		v.fault(c, NeverSealed, c.First, c.Last, "every writer seals its start, and this one has no seal")
	}
	if c.listed || c.faulty {
		v.report.Writers = append(v.report.Writers, c.WriterReport)
	}
}

// fault notes a fault in the chain's current stretch.
func (v *verifier) fault(c *chainState, fault Fault, from, to uint64, detail string) {
	p := Problem{fault, c.Writer, from, to, v.line, detail}
	if c.stretch.matters {
		v.blame(c, p)
	} else if !continues(c.stretch.held, p) && len(c.stretch.held) < maxProblems {
		c.stretch.held = append(c.stretch.held, p)
	}
}

// blame reports a fault of a chain.
func (v *verifier) blame(c *chainState, p Problem) {
	c.faulty = true
	v.add(p)
}

func (v *verifier) add(p Problem) {
	switch {
	case continues(v.report.Problems, p):
	case len(v.report.Problems) == maxProblems:
		v.report.MoreProblems++
	default:
		v.report.Problems = append(v.report.Problems, p)
	}
}

// continues extends the last of the problems, if p goes on from it.
func continues(problems []Problem, p Problem) bool {
	if len(problems) == 0 || p.Writer == "" {
		return false
	}
	last := &problems[len(problems)-1]
	if last.Fault != p.Fault || last.Writer != p.Writer || last.Detail != p.Detail || p.From < last.From || p.From > last.To+1 {
		return false
	}
	last.To = max(last.To, p.To)
	return true
}
