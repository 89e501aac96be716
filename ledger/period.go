package ledger

import "time"

// period is a range of times, spelt as records spell theirs so that none need be parsed.
type period struct {
	// Each is empty where the range is open.
	since, until string
}

func newPeriod(since, until time.Time) period {
	spell := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return stamp(t.Add(time.Microsecond - 1))
	}
	return period{spell(since), spell(until)}
}

func stamp(t time.Time) string { return t.UTC().Format(timeLayout) }

func (p period) begunBy(at []byte) bool  { return string(at) >= p.since }
func (p period) overBy(at []byte) bool   { return p.until != "" && string(at) >= p.until }
func (p period) includes(at []byte) bool { return p.begunBy(at) && !p.overBy(at) }

// stretch is a writer's records since its last good seal.
//
// The date on a damaged record proves nothing, so every chain is checked whole
// and a range only chooses the faults to report. A stretch's faults are dropped
// when none of its records claims to be in the range, and a good seal shows that
// it ended before the range or began after it.
type stretch struct {
	// matters is set once it is known that the stretch may touch the range.
	matters bool
	// begun and over say that one of its records is dated past the range's start, and its end.
	begun, over bool
	// held are its faults until it matters.
	held []Problem
	// from is its first seq.
	from uint64
}

// date notes the time of a record that extends a chain.
func (v *verifier) date(c *chainState, at []byte) {
	begun, over := v.period.begunBy(at), v.period.overBy(at)
	c.stretch.begun = c.stretch.begun || begun
	c.stretch.over = c.stretch.over || over
	c.early = c.early || !over
	if begun && !over {
		c.listed = true
		v.admit(c)
	}
}

// admit makes the current stretch matter.
func (v *verifier) admit(c *chainState) {
	if c.stretch.matters {
		return
	}
	c.stretch.matters = true
	for _, p := range c.stretch.held {
		v.blame(c, p)
	}
	c.stretch.held = nil
	for i, g := range c.gaps {
		c.gaps[i].matters = g.matters || g.from >= c.stretch.from && !g.excused
	}
}

// endStretch is called for a good seal at the end of a chain, before the seal is dated.
func (v *verifier) endStretch(c *chainState, seal Record) {
	// The seal's date alone does not show that the range is over: it can overtake records that were waiting.
	passed := c.passed || c.stretch.over && v.period.overBy(seal.Timestamp)
	v.date(c, seal.Timestamp)
	if c.stretch.begun && !c.passed {
		v.admit(c)
	}
	c.passed, c.stretch = passed, stretch{from: seal.Seq + 1}
}
