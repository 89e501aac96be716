package gateway

import (
	"context"
	"sync"
	"time"
)

// lazyContext is not made until somebody looks at it. A call that is answered
// from a batch never does, and is spared its timers and channels.
type lazyContext struct {
	build func() (context.Context, context.CancelFunc)

	once   sync.Once
	built  context.Context
	cancel context.CancelFunc
}

// lazyTimeout counts from now, whenever it is made.
func lazyTimeout(parent context.Context, after time.Duration) *lazyContext {
	at := time.Now().Add(after)
	return &lazyContext{build: func() (context.Context, context.CancelFunc) { return context.WithDeadline(parent, at) }}
}

func (l *lazyContext) context() context.Context {
	l.once.Do(func() { l.built, l.cancel = l.build() })
	return l.built
}

func (l *lazyContext) Deadline() (time.Time, bool) { return l.context().Deadline() }
func (l *lazyContext) Done() <-chan struct{}       { return l.context().Done() }
func (l *lazyContext) Err() error                  { return l.context().Err() }
func (l *lazyContext) Value(key any) any           { return l.context().Value(key) }

// ended is what a lazyContext becomes when it is stopped unseen.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (l *lazyContext) stop() {
	l.once.Do(func() { l.built, l.cancel = ended, func() {} })
	l.cancel()
}
