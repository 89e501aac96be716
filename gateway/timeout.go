package gateway

import (
	"context"
	"sync"
	"time"
)

// timeout is context.WithTimeout, put off until somebody looks at it. A call that
// is answered from a batch never does, and is spared a timer and two channels.
type timeout struct {
	parent context.Context
	at     time.Time

	once   sync.Once
	timed  context.Context
	cancel context.CancelFunc
}

func newTimeout(parent context.Context, after time.Duration) *timeout {
	return &timeout{parent: parent, at: time.Now().Add(after)}
}

func (t *timeout) context() context.Context {
	t.once.Do(func() { t.timed, t.cancel = context.WithDeadline(t.parent, t.at) })
	return t.timed
}

func (t *timeout) Deadline() (time.Time, bool) { return t.context().Deadline() }
func (t *timeout) Done() <-chan struct{}       { return t.context().Done() }
func (t *timeout) Err() error                  { return t.context().Err() }
func (t *timeout) Value(key any) any           { return t.context().Value(key) }

// ended is what a timeout becomes when it is stopped unseen.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (t *timeout) stop() {
	t.once.Do(func() { t.timed, t.cancel = ended, func() {} })
	t.cancel()
}
