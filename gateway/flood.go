package gateway

import (
	"sync"
	"time"

	"github.com/sluice/sluice/ledger"
)

const (
	floodPeriod = time.Second
	// floodAllowance is how many refusals of one caller are recorded singly in a period.
	floodAllowance = 10
	// floodCallers is how many callers are told apart in a period. The rest
	// count as one, so that many addresses cannot fill the store either.
	floodCallers = 100
)

// folder keeps a flood of refusals from filling the ledger. Those past the
// allowance are answered at once and recorded at the end of the period, as the
// first of them with a count. A process that is killed loses that period's count.
type folder struct {
	write func(*ledger.Access)

	mu      sync.Mutex
	tallies map[string]*tally
	timer   *time.Timer
	flushes sync.WaitGroup
}

type tally struct {
	seen   int
	folded *ledger.Access
}

func newFolder(write func(*ledger.Access)) *folder { return &folder{write: write} }

// absorb reports whether it has taken over the recording of a refusal.
func (f *folder) absorb(caller string, record *ledger.Access) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.tallies == nil {
		f.tallies = map[string]*tally{}
		f.flushes.Add(1)
		f.timer = time.AfterFunc(floodPeriod, f.flush)
	}
	if f.tallies[caller] == nil && len(f.tallies) >= floodCallers {
		caller = record.PolicySource
	}
	t := f.tallies[caller]
	if t == nil {
		t = &tally{}
		f.tallies[caller] = t
	}
	if t.seen++; t.seen <= floodAllowance {
		return false
	}
	if t.folded == nil {
		first := *record
		t.folded = &first
	}
	t.folded.Count++
	return true
}

func (f *folder) flush() {
	defer f.flushes.Done()
	f.mu.Lock()
	tallies := f.tallies
	f.tallies = nil
	f.mu.Unlock()

	var writes sync.WaitGroup // together, so that they share one sync
	for _, t := range tallies {
		if t.folded != nil {
			writes.Go(func() { f.write(t.folded) })
		}
	}
	writes.Wait()
}

func (f *folder) close() {
	f.mu.Lock()
	due := f.timer != nil && f.timer.Stop()
	f.mu.Unlock()
	if due {
		f.flush()
	}
	f.flushes.Wait()
}
