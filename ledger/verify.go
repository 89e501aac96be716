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

const (
	maxProblems = 1000
	// maxGaps is how many holes in one chain wait to be filled by a record that comes late.
	maxGaps = 100
)

// byteOrderMark begins a copy that some Windows tools have saved.
var byteOrderMark = []byte("\ufeff")

// VerifyOptions says what a ledger is checked against.
type VerifyOptions struct {
	// Keys are the trusted keys: one for each secret that has been in use.
	Keys []PublicKey
	// Head is the line of a seal that was kept elsewhere. It may be empty.
	Head []byte
	// Since, if set, says that records from before then may be absent, as after
	// retention. A chain may then begin at any record.
	Since time.Time
}

// Verify checks lines in which each writer's records are in their own order.
// Its memory grows with the number of writers, not of records. An error means
// that it could not check; what it finds is in the report.
func Verify(lines iter.Seq2[[]byte, error], opts VerifyOptions) (*Report, error) {
	if len(opts.Keys) == 0 {
		return nil, errors.New("verifying needs a public key: `sluice audit key` prints it")
	}
	v := verifier{opts: opts, chains: map[string]*chainState{}}
	if err := v.expectHead(bytes.TrimSpace(bytes.TrimPrefix(opts.Head, byteOrderMark))); err != nil {
		return nil, fmt.Errorf("the head cannot be used: %w", err)
	}
	for line, err := range lines {
		if err != nil {
			return nil, err
		}
		if v.line++; v.line == 1 {
			line = bytes.TrimPrefix(line, byteOrderMark)
		}
		if len(line) > 0 {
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
	opts   VerifyOptions
	report Report
	line   uint64
	chains map[string]*chainState
	order  []*chainState
	head   SealRef
}

type chainState struct {
	WriterReport
	// last is the hash of record Last. rival is that of a second record with the
	// same seq, so that one insertion is not also reported as an edit.
	last, rival hash
	gaps        []gap
	// newest is the newest good seal, and seen the newest that another names.
	newest, seen SealRef
	// suspect is the first record since the last seal, good or bad.
	suspect uint64
	faulty  bool
}

type gap struct{ from, to, line uint64 }

func (v *verifier) expectHead(line []byte) error {
	if len(line) == 0 {
		return nil
	}
	seal, err := ParseSeal(line)
	if err != nil {
		return err
	}
	if !slices.Contains(v.opts.Keys, seal.key) {
		return fmt.Errorf("it is signed by key %s, which was not given", seal.key)
	}
	v.head, v.report.HeadChecked = seal.SealRef, true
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
		v.add(Problem{Fault: Malformed, Line: v.line, Detail: err.Error()})
		return
	}
	v.report.Records++
	if r.Is(EventAccess) {
		v.report.Calls++
	}
	c := v.chain(r.Writer)
	v.place(c, r, sha256.Sum256(line))
	if r.Is(EventSeal) {
		v.checkSeal(c, r.Seq, line)
	}
}

// place fits a record into its writer's chain.
func (v *verifier) place(c *chainState, r Record, sum hash) {
	switch {
	case r.Seq <= c.Last:
		if c.fill(r.Seq) {
			v.fault(c, Reordered, r.Seq, r.Seq, "found after a later record")
			return
		}
		v.fault(c, Inserted, r.Seq, r.Seq, "a second record with this position")
		if r.Seq == c.Last {
			c.rival = sum
		}
		return
	case c.Stopped:
		v.fault(c, Inserted, r.Seq, r.Seq, "found after the writer's final seal")
	case r.Seq == c.Last+1:
		if !r.follows(&c.last) && !r.follows(&c.rival) {
			v.fault(c, Edited, max(c.Last, 1), max(c.Last, 1), "the next record's link does not match it")
		}
	case c.Last == 0 && !v.opts.Since.IsZero():
		c.suspect = r.Seq
	default:
		if c.gaps = append(c.gaps, gap{c.Last + 1, r.Seq - 1, v.line}); len(c.gaps) > maxGaps {
			v.reportGaps(c)
		}
	}
	if c.First == 0 {
		c.First = r.Seq
	}
	c.Last, c.last, c.rival = r.Seq, sum, sum
}

// fill takes seq out of the gap that it is in, if any.
func (c *chainState) fill(seq uint64) bool {
	i := slices.IndexFunc(c.gaps, func(g gap) bool { return g.from <= seq && seq <= g.to })
	if i < 0 {
		return false
	}
	g := c.gaps[i]
	rest := slices.DeleteFunc([]gap{{g.from, seq - 1, g.line}, {seq + 1, g.to, g.line}}, func(g gap) bool { return g.from > g.to })
	c.gaps = slices.Replace(c.gaps, i, i+1, rest...)
	c.First = min(c.First, seq)
	return true
}

func (v *verifier) reportGaps(c *chainState) {
	for _, g := range c.gaps {
		c.faulty = true
		v.add(Problem{Fault: Removed, Writer: c.Writer, From: g.from, To: g.to, Line: g.line, Detail: "absent from the chain"})
	}
	c.gaps = nil
}

func (v *verifier) checkSeal(c *chainState, seq uint64, line []byte) {
	from := min(c.suspect, seq)
	c.suspect = seq + 1
	seal, err := ParseSeal(line)
	if err != nil {
		v.fault(c, Edited, from, seq, "the seal over them is bad: "+err.Error())
		return
	}
	if !slices.Contains(v.opts.Keys, seal.key) {
		v.fault(c, UnknownKey, from, seq, fmt.Sprintf("sealed with key %s, which was not given: forged, unless it is the key of an earlier secret", seal.key))
		return
	}
	v.compare(c, seal.SealRef, v.head)
	v.compare(c, seal.SealRef, c.seen)
	if seq > c.Sealed {
		c.Sealed, c.newest, c.Stopped = seq, seal.SealRef, seal.Final
	}
	for _, ref := range seal.Seen {
		v.expect(ref)
	}
	v.report.Head = string(line)
}

// expect notes that a trusted seal says that another exists.
func (v *verifier) expect(ref SealRef) {
	if ref.Time.Before(v.opts.Since) {
		return
	}
	if c := v.chain([]byte(ref.Writer)); ref.Seq > c.seen.Seq {
		c.seen = ref
		v.compare(c, c.newest, ref)
	}
}

// compare catches a chain that was rewritten by someone who holds a trusted key.
func (v *verifier) compare(c *chainState, found, expected SealRef) {
	if found.Writer == expected.Writer && found.Seq == expected.Seq && found.Hash != expected.Hash {
		v.fault(c, Edited, c.First, found.Seq, "the seal over them is not the one that was seen elsewhere")
	}
}

func (v *verifier) finish(c *chainState) {
	const evidence = "the head or another writer's seal has seen its seal at the last of these"
	if c.Last == 0 {
		v.fault(c, MissingWriter, 1, c.seen.Seq, evidence)
		return
	}
	v.reportGaps(c)
	switch {
	case c.seen.Seq > c.Last:
		v.fault(c, CutTail, c.Last+1, c.seen.Seq, evidence)
	case c.faulty:
	case c.seen.Seq > c.Sealed:
		v.fault(c, Edited, c.Sealed+1, c.seen.Seq, evidence+", and it is gone")
	case c.Sealed == 0 && c.First <= 2:
		v.fault(c, NeverSealed, c.First, c.Last, "every writer seals its start, and this one has no seal")
	}
	v.report.Writers = append(v.report.Writers, c.WriterReport)
}

func (v *verifier) fault(c *chainState, fault Fault, from, to uint64, detail string) {
	c.faulty = true
	v.add(Problem{Fault: fault, Writer: c.Writer, From: from, To: to, Line: v.line, Detail: detail})
}

// add lists a problem, or extends the last one if this continues it.
func (v *verifier) add(p Problem) {
	if n := len(v.report.Problems); n > 0 && p.Writer != "" {
		last := &v.report.Problems[n-1]
		if last.Fault == p.Fault && last.Writer == p.Writer && last.Detail == p.Detail && last.From <= p.From && p.From <= last.To+1 {
			last.To = max(last.To, p.To)
			return
		}
	}
	if len(v.report.Problems) == maxProblems {
		v.report.MoreProblems++
		return
	}
	v.report.Problems = append(v.report.Problems, p)
}
