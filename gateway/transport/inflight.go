package transport

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// errWithdrawn is the cause of a context that the client's notifications/cancelled ended.
var errWithdrawn = errors.New("the client cancelled the request")

// callKey names a request within its session. An HTTP session id is valid only
// for the caller that opened it, so no caller can name another's request.
type callKey struct {
	session string
	id      string
	quoted  bool
}

func newCallKey(session string, id jsontext.Value) callKey {
	if id.Kind() == '"' {
		return callKey{session, text(id), true}
	}
	return callKey{session, string(id), false}
}

// inflight holds the calls that a notification may cancel. The zero value is ready for use.
type inflight struct {
	mu sync.Mutex
	// A key has several calls when a client reuses an id, as load generators do.
	calls map[callKey][]*context.CancelCauseFunc
}

// begin returns the context for a call, and a function to call when it is over.
func (f *inflight) begin(ctx context.Context, key callKey) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.calls == nil {
		f.calls = map[callKey][]*context.CancelCauseFunc{}
	}
	f.calls[key] = append(f.calls[key], &cancel)
	return ctx, func() {
		cancel(nil)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.calls[key] = slices.DeleteFunc(f.calls[key], func(c *context.CancelCauseFunc) bool { return c == &cancel })
		if len(f.calls[key]) == 0 {
			delete(f.calls, key)
		}
	}
}

// cancel reports whether there was such a call.
func (f *inflight) cancel(key callKey) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, cancel := range f.calls[key] {
		(*cancel)(errWithdrawn)
	}
	return len(f.calls[key]) > 0
}
