package ledger

import (
	"context"
	"crypto/ed25519"
	"errors"
	"sync"
	"time"
)

// Batch is consecutive lines of one writer, stored as one message.
type Batch struct {
	Writer string
	// Last is the seq of the last line. With Writer it is the batch's id.
	Last uint64
	// Lines each end in a newline. They are valid until Append returns.
	Lines []byte
	// Spends are the tokens that these records spent, by budget key. There are
	// at most MaxBatchBudgets keys.
	Spends map[string]int64
	// Sealed is true when the last line is a seal, and Final when it is the writer's last.
	Sealed, Final bool
}

// MaxBatchBudgets keeps a batch's spends small enough for a message header.
const MaxBatchBudgets = 1000

const (
	// maxBatch leaves room for headers under NATS's default limit of 1 MiB.
	maxBatch = 768 << 10
	// maxEnvelope is the most that a line adds to its payload.
	maxEnvelope = 300
)

// ErrFull is wrapped by the errors of a Log or a Writer that has no room.
var ErrFull = errors.New("the ledger is full")

// Log is where a Writer's batches are kept. *bus.Bus is one.
type Log interface {
	// Append returns nil once the batch is durable. After an error it is called
	// again with the same batch, which must not then be counted twice.
	Append(ctx context.Context, batch *Batch) error
	// Unseen returns the stored seals that no other seal covers yet.
	Unseen(ctx context.Context) ([]SealRef, error)
	// PolicyTime returns when MarkPolicy was last called for a digest by any
	// writer, or the zero time. It may forget after a day.
	PolicyTime(ctx context.Context, digest string) (time.Time, error)
	// MarkPolicy notes that the policy with this digest has been stored.
	MarkPolicy(ctx context.Context, digest string) error
}

// group is the records that gather for one batch, and the calls that wait for it.
// Its fields are guarded by the writer's lock until it is taken off the queue.
type group struct {
	*records
	spends map[string]int64
	// A group that ends in a seal takes no more records.
	sealed, final bool
	seen          []SealRef

	// abandoned are the allowed calls that stopped waiting before settled was set.
	abandoned []string
	settled   bool
	stored    bool
	err       error
	done      chan struct{}
}

// records are a group's own until it is stored, and then another's.
type records struct {
	payloads []byte
	entries  []entry
}

var spareRecords = sync.Pool{New: func() any { return new(records) }}

type entry struct {
	event string
	at    time.Time
	// end is where the payload ends in group.payloads.
	end int
	// allowed is the request id of a call whose answer waits for this record.
	allowed string
}

func newGroup() *group {
	return &group{records: spareRecords.Get().(*records), done: make(chan struct{})}
}

func (g *group) release() {
	g.payloads, g.entries = g.payloads[:0], g.entries[:0]
	spareRecords.Put(g.records)
	g.records = nil
}

func (g *group) size() int { return len(g.payloads) + maxEnvelope*len(g.entries) }

func (g *group) fits(payload []byte, spends []Spend) bool {
	return !g.sealed && !g.settled && g.size()+len(payload)+maxEnvelope <= maxBatch &&
		len(g.spends)+len(spends) <= MaxBatchBudgets
}

func (g *group) add(event string, payload []byte, allowed string, spends []Spend) {
	g.payloads = append(g.payloads, payload...)
	g.entries = append(g.entries, entry{event: event, at: time.Now(), end: len(g.payloads), allowed: allowed})
	for _, spend := range spends {
		if g.spends == nil {
			g.spends = map[string]int64{}
		}
		g.spends[spend.Key] += spend.Tokens
	}
}

// settle releases the waiting calls, once. With an error, all are withheld.
func (g *group) settle(err error) {
	if g.settled {
		return
	}
	g.settled, g.err = true, err
	close(g.done)
	if err == nil {
		return
	}
	g.abandoned = g.abandoned[:0]
	for _, e := range g.entries {
		if e.allowed != "" {
			g.abandoned = append(g.abandoned, e.allowed)
		}
	}
}

// batch chains the group's records, building their lines in buf.
func (g *group) batch(c *chain, key ed25519.PrivateKey, buf []byte) *Batch {
	start := 0
	for _, e := range g.entries {
		buf = c.appendRecord(buf, e.event, e.at, g.payloads[start:e.end])
		start = e.end
	}
	if g.sealed {
		buf = c.appendSeal(buf, key, time.Now(), g.seen, g.final)
	}
	return &Batch{Writer: c.writer, Last: c.seq, Lines: buf, Spends: g.spends, Sealed: g.sealed, Final: g.final}
}
