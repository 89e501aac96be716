package ledger

import "slices"

// maxGaps is how many holes in one chain wait to be filled by a record that comes late.
const maxGaps = 100

// chainState is what Verify knows of one writer.
type chainState struct {
	WriterReport
	// last is the hash of record Last. rival is that of a second record with the
	// same seq, so that one insertion is not also reported as an edit.
	last, rival hash
	gaps        []gap
	// newest is the newest good seal, and seen the newest that another names.
	newest, seen SealRef
	// kept is the first seal that another names and that is too new to be gone, or 0.
	kept uint64
	// suspect is the first record since the last seal, good or bad.
	suspect uint64
	faulty  bool

	stretch stretch
	// early says that it has a record dated before the range's end, and passed
	// that a good seal covers one from after that.
	early, passed bool
	// listed says that it has a record in the range, or may have lost one with its start.
	listed bool
}

type gap struct {
	from, to, line uint64
	// excused is the start of a chain that may be gone.
	matters, excused bool
}

// extend adds a record to the end of its writer's chain.
func (v *verifier) extend(c *chainState, r Record, sum hash) {
	switch {
	case c.Stopped:
		v.fault(c, Inserted, r.Seq, r.Seq, "found after the writer's final seal")
	case r.Seq == c.Last+1:
		if !r.follows(&c.last) && !r.follows(&c.rival) {
			v.fault(c, Edited, max(c.Last, 1), max(c.Last, 1), "the next record's link does not match it")
		}
	case c.Last == 0 && !v.gone.IsZero():
		c.suspect, c.gaps = r.Seq, []gap{{from: 1, to: r.Seq - 1, excused: true}}
		c.listed = v.period.begunBy(r.Timestamp)
	default:
		if len(c.gaps) == maxGaps {
			v.reportGaps(c)
		}
		c.gaps = append(c.gaps, gap{from: c.Last + 1, to: r.Seq - 1, line: v.line, matters: c.stretch.matters})
	}
	if c.First == 0 {
		c.First = r.Seq
		c.FirstTime, _ = r.Time() // zero for a date that was spoilt, which the chain shows
	}
	c.Last, c.last, c.rival = r.Seq, sum, sum
}

// placeLate takes a record whose position the chain has passed.
func (v *verifier) placeLate(c *chainState, r Record, sum hash) {
	p := Problem{Inserted, c.Writer, r.Seq, r.Seq, v.line, "a second record with this position"}
	hole, filled := c.fill(r.Seq)
	if filled {
		p.Fault, p.Detail = Reordered, "found after a later record"
	} else if r.Seq == c.Last {
		c.rival = sum
	}
	// A record that turns up in an excused start shows that the rest of that did not expire.
	if v.inRange || hole.matters || hole.excused {
		v.blame(c, p)
	} else if r.Seq >= c.stretch.from {
		v.fault(c, p.Fault, p.From, p.To, p.Detail)
	}
}

// fill takes seq out of the gap that it is in, if any.
func (c *chainState) fill(seq uint64) (gap, bool) {
	i := slices.IndexFunc(c.gaps, func(g gap) bool { return g.from <= seq && seq <= g.to })
	if i < 0 {
		return gap{}, false
	}
	hole := c.gaps[i]
	before, after := hole, hole
	before.to, after.from = seq-1, seq+1
	c.gaps = slices.Replace(c.gaps, i, i+1, slices.DeleteFunc([]gap{before, after}, func(g gap) bool { return g.from > g.to })...)
	c.First = min(c.First, seq)
	return hole, true
}

// reportGaps stops waiting for the chain's holes to be filled.
func (v *verifier) reportGaps(c *chainState) {
	for _, g := range c.gaps {
		p := Problem{Removed, c.Writer, g.from, g.to, g.line, "absent from the chain"}
		if g.matters {
			v.blame(c, p)
		} else if g.from >= c.stretch.from && !g.excused {
			v.fault(c, p.Fault, p.From, p.To, p.Detail)
		}
	}
	c.gaps = nil
}
