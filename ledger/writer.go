package ledger

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// maxQueued bounds the memory of the records that wait for the log.
const maxQueued = 32 << 20

var (
	// ErrClosed is returned by a Writer that has been closed.
	ErrClosed = errors.New("the ledger's writer is closed")

	errQueueFull = fmt.Errorf("%w: %d MiB of records are waiting to be stored", ErrFull, maxQueued>>20)
)

// WriterConfig configures NewWriter.
type WriterConfig struct {
	Log Log
	// Secret is the root secret, from which the sealing key is derived.
	Secret []byte
	// Version is Sluice's, for the start record.
	Version string
	// Patience is how long calls wait for a batch that is not acknowledged
	// before they and later ones are refused. The default is 5 s.
	Patience time.Duration
	// Pace may be nil: a batch then leaves as soon as the last is stored.
	Pace   Pace
	Logger *slog.Logger
}

// Pace lets a batch gather a little longer under load, so that fewer syncs serve the same calls.
type Pace interface {
	// Arrive counts a record. It does not block.
	Arrive()
	// Gather returns when the records that have arrived should be sent.
	Gather()
}

type noPace struct{}

func (noPace) Arrive() {}
func (noPace) Gather() {}

// Writer adds one process's records to the ledger. It is safe for concurrent use.
//
// One batch is in flight at a time, and the records that arrive meanwhile form
// the next. Callers encode their own payloads and hold the lock only to copy
// them in; the committing goroutine alone numbers and hashes.
type Writer struct {
	id       string
	log      Log
	key      ed25519.PrivateKey
	patience time.Duration
	pace     Pace
	logger   *slog.Logger

	policies      sync.Map // digest to the time.Time when it was last recorded
	policyFlights singleflight.Group

	mu       sync.Mutex
	queue    []*group
	queued   int
	unsealed bool
	stalled  error
	closing  bool

	wake     chan struct{}
	abort    context.CancelFunc
	workers  sync.WaitGroup
	finished chan struct{}
	closeErr error // set before finished is closed
}

// NewWriter starts a writer, whose first records are its start and a seal.
func NewWriter(cfg WriterConfig) (*Writer, error) {
	key, err := sealKey(cfg.Secret)
	if err != nil {
		return nil, err
	}
	var random [10]byte
	_, _ = rand.Read(random[:]) // never fails
	ctx, abort := context.WithCancel(context.Background())
	w := &Writer{
		id:       fmt.Sprintf("%d-%x", os.Getpid(), random),
		log:      cfg.Log,
		key:      key,
		patience: cmp.Or(cfg.Patience, 5*time.Second),
		pace:     cmp.Or[Pace](cfg.Pace, noPace{}),
		logger:   cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		wake:     make(chan struct{}, 1),
		abort:    abort,
		finished: make(chan struct{}),
	}
	host, _ := os.Hostname() // a record without one is still worth having
	start := marshal(struct {
		Version string `json:"version"`
		Host    string `json:"host"`
		PID     int    `json:"pid"`
	}{cfg.Version, host, os.Getpid()})
	first := newGroup()
	first.add(EventStart, start, "", nil)
	w.workers.Go(func() { w.commit(ctx, first) })
	w.workers.Go(func() { w.sealWhileActive(ctx) })
	return w, nil
}

// ID is the writer's name in its records: the process id, a hyphen and random digits.
func (w *Writer) ID() string { return w.id }

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Access records a call and returns once the record is durable. After an error
// the answer must not leave. The record may be stored all the same; if it is an
// allow, the writer itself then notes that the answer was withheld.
func (w *Writer) Access(ctx context.Context, a *Access) error {
	if len(a.Spends) > MaxBatchBudgets {
		return fmt.Errorf("a call spends from %d budgets, and at most %d can be recorded", len(a.Spends), MaxBatchBudgets)
	}
	var allowed string
	if a.Decision == Allow {
		allowed = a.RequestID
	}
	buf := scratch.Get().(*[]byte)
	*buf = appendAccess((*buf)[:0], a)
	g, err := w.admit(EventAccess, *buf, allowed, a.Spends)
	scratch.Put(buf)
	if err != nil {
		return err
	}
	return w.await(ctx, g, allowed)
}

// Withheld notes that the answer to a call that was recorded as allowed never
// left. The note is kept through an outage of the log, so after an error other
// than ErrClosed or ErrFull it is still on its way and need not be repeated.
func (w *Writer) Withheld(ctx context.Context, requestID, reason string) error {
	payload := withheldPayload(requestID, reason)
	w.mu.Lock()
	var g *group
	err := w.stalled
	switch {
	case w.closing:
		err = ErrClosed
	case w.queued > 2*maxQueued:
		err = errQueueFull
	default:
		g = w.enqueue(EventWithheld, payload, "", nil)
	}
	w.mu.Unlock()
	if err != nil {
		return err
	}
	return w.await(ctx, g, "")
}

// WithheldNote is the payload of an answer_withheld record. It cancels the
// allow record that has the same writer and request id, and always follows it.
type WithheldNote struct {
	RequestID string `json:"requestId"`
	Reason    string `json:"reason"`
}

func withheldPayload(requestID, reason string) []byte {
	clip := func(s string) string { return s[:min(len(s), clippedText)] }
	return marshal(WithheldNote{RequestID: clip(requestID), Reason: clip(reason)})
}

// record returns once a record that holds back no answer and spends nothing is durable.
func (w *Writer) record(ctx context.Context, event string, payload []byte) error {
	g, err := w.admit(event, payload, "", nil)
	if err != nil {
		return err
	}
	return w.await(ctx, g, "")
}

// admit queues a record, or refuses at once when it would only wait in vain.
func (w *Writer) admit(event string, payload []byte, allowed string, spends []Spend) (*group, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.closing:
		return nil, ErrClosed
	case w.stalled != nil:
		return nil, w.stalled
	case w.queued > maxQueued:
		return nil, errQueueFull
	}
	return w.enqueue(event, payload, allowed, spends), nil
}

// enqueue needs the lock.
func (w *Writer) enqueue(event string, payload []byte, allowed string, spends []Spend) *group {
	if n := len(w.queue); n == 0 || !w.queue[n-1].fits(payload, spends) {
		w.queue = append(w.queue, newGroup())
		w.signal()
	}
	g := w.queue[len(w.queue)-1]
	g.add(event, payload, allowed, spends)
	w.queued += len(payload) + maxEnvelope
	w.unsealed = true
	w.pace.Arrive()
	return g
}

func (w *Writer) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Writer) await(ctx context.Context, g *group, allowed string) error {
	select {
	case <-g.done:
		return g.err
	case <-ctx.Done():
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if g.settled {
		return g.err
	}
	if allowed != "" {
		g.abandoned = append(g.abandoned, allowed)
	}
	return fmt.Errorf("waiting for the ledger: %w", ctx.Err())
}

// Close stores what is queued, then a stop record and a final seal. It gives up
// after twice the writer's patience, and the writer then looks killed.
func (w *Writer) Close() error {
	w.mu.Lock()
	w.closing = true
	w.mu.Unlock()
	w.signal()
	giveUp := time.AfterFunc(2*w.patience, w.abort)
	defer giveUp.Stop()
	<-w.finished
	w.abort()
	w.workers.Wait()
	return w.closeErr
}
