// Package pace decides when a batch has gathered enough to be sent.
//
// Calls that one batch releases reach the next stage some microseconds apart.
// Sending at the first would split them, and a round trip costs both ends far
// more than a call does. So under load a batch waits for as many calls as the
// last one had. The price is a wait of up to 3 ms when the load drops.
package pace

import (
	"sync"
	"time"
)

const (
	// few calls are not waited for, so a light load is never delayed.
	few = 3
	// enough calls share a round trip's cost thinly. More would leave processors idle while they gather.
	enough = 28
	// patience is how long a batch waits, for each call that it expects.
	patience = 100 * time.Microsecond
)

// Pace follows one stream of batches. The zero value is ready for use.
type Pace struct {
	mu                sync.Mutex
	arrived, expected int
	// gathered is set while Gather waits.
	gathered chan struct{}
}

// Arrive counts a call that has joined the next batch.
func (p *Pace) Arrive() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.arrived++; p.arrived >= p.expected && p.gathered != nil {
		close(p.gathered)
		p.gathered = nil
	}
}

// Expect sets how many calls the next batch waits for, for a sender that knows better than the last batch does.
func (p *Pace) Expect(calls int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expected = min(calls, enough)
}

// Gather returns when the next batch should be sent, which is at once if no call
// has arrived. One goroutine calls it at a time.
func (p *Pace) Gather() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.arrived == 0 {
		return
	}
	if p.expected > few && p.arrived < p.expected {
		gathered, over := make(chan struct{}), time.NewTimer(time.Duration(p.expected)*patience)
		p.gathered = gathered
		p.mu.Unlock()
		select {
		case <-gathered:
			over.Stop()
		case <-over.C:
		}
		p.mu.Lock()
	}
	p.arrived, p.expected, p.gathered = 0, min(p.arrived, enough), nil
}
