package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/remote"
)

// takeoverWait is how long a call waits for a holder.
const takeoverWait = 15 * time.Second

var errClosed = errors.New("the state directory has been closed")

// term is the time during which one process is the holder, as this one sees it.
type term struct {
	limiter limiter.Limiter
	dialBus func() (net.Conn, error)
	// holder is set when it is this process, and watch when it is another.
	holder *holder
	watch  net.Conn
	client *remote.Client
	// next is closed once a later term has begun.
	next chan struct{}
}

// member is one process's part in a state directory: the holder, or a guest
// that tries to become it whenever the holder goes.
type member struct {
	dir       stateDir
	retention time.Duration
	logger    *slog.Logger
	lock      *flock.Flock
	term      atomic.Pointer[term]

	leave context.CancelFunc
	// left is closed when term has stopped changing.
	left    chan struct{}
	leaving <-chan struct{}
}

func join(ctx context.Context, dir stateDir, retention time.Duration, logger *slog.Logger) (*member, error) {
	m := &member{dir: dir, retention: retention, logger: logger, lock: flock.New(dir.path(runDir, holderLock)), left: make(chan struct{})}
	first, err := m.elect(ctx)
	if err != nil {
		return nil, err
	}
	m.term.Store(first)
	life, leave := context.WithCancel(context.Background())
	m.leave, m.leaving = leave, life.Done()
	go m.succeed(life)
	return m, nil
}

// elect takes the lock or reaches the process that has it, which may be just
// starting or just leaving.
func (m *member) elect(ctx context.Context) (*term, error) {
	deadline := time.Now().Add(2 * takeoverWait)
	for {
		locked, err := m.lock.TryLock()
		if err != nil {
			return nil, fmt.Errorf("locking %s: %w", m.lock.Path(), err)
		}
		if locked {
			h, err := startHolder(ctx, m.dir, m.retention, m.logger)
			if err != nil {
				return nil, errors.Join(err, m.lock.Close())
			}
			return &term{limiter: h.limiter, dialBus: h.server.Dial, holder: h, next: make(chan struct{})}, nil
		}
		t, err := m.visit()
		if err == nil {
			return t, nil
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("another Sluice process holds %s and does not answer: resume or stop it, or pass another --state-dir: %w", m.lock.Path(), err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (m *member) visit() (*term, error) {
	// The watch comes first, so the limiter is never an older holder's than the one watched.
	watch, err := dial(m.dir, serviceWatch)
	if err != nil {
		return nil, err
	}
	conn, err := dial(m.dir, serviceLimiter)
	if err != nil {
		return nil, errors.Join(err, watch.Close())
	}
	client := remote.NewClient(conn)
	dialBus := func() (net.Conn, error) { return dial(m.dir, serviceBus) }
	return &term{limiter: client, dialBus: dialBus, watch: watch, client: client, next: make(chan struct{})}, nil
}

// succeed begins a new term whenever one ends, until this process is the holder.
func (m *member) succeed(life context.Context) {
	defer close(m.left)
	for t := m.term.Load(); t.holder == nil; t = m.term.Load() {
		stop := context.AfterFunc(life, t.hangUp)
		_, _ = io.Copy(io.Discard, t.watch) // any outcome means that the term is over
		stop()
		t.hangUp()
		next := m.electUntil(life)
		if next == nil {
			return
		}
		m.term.Store(next)
		close(t.next)
	}
}

func (m *member) electUntil(life context.Context) *term {
	for life.Err() == nil {
		t, err := m.elect(life)
		if err == nil {
			return t
		}
		if life.Err() == nil {
			m.logger.Error("the state directory has no working holder, and calls are refused until it does", "error", err)
		}
		select {
		case <-life.Done():
		case <-time.After(time.Second):
		}
	}
	return nil
}

// hangUp makes a guest's calls in flight fail with remote.ErrDisconnected.
func (t *term) hangUp() {
	_, _ = t.watch.Close(), t.client.Close()
}

func (m *member) dialBus() (net.Conn, error) { return m.term.Load().dialBus() }

func (m *member) close() error {
	m.leave()
	<-m.left
	h := m.term.Load().holder
	if h == nil {
		return nil
	}
	err := h.stop()
	return errors.Join(err, m.lock.Close())
}
