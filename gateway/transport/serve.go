package transport

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	readTimeout   = time.Minute
	writeTimeout  = time.Minute
	// idleTimeout is longer than load balancers', so that they close first and
	// never send a request into a connection that is closing.
	idleTimeout    = 11 * time.Minute
	maxHeaderBytes = 64 << 10

	// lastWords is the time that cancelled calls get to send their answers.
	lastWords = 2 * time.Second
)

// stoppingKey finds, in a request's context, a channel that is closed when the server begins to drain.
type stoppingKey struct{}

// Serve answers HTTP requests until ctx ends. It then stops accepting, gives the
// calls in flight the drain time, cancels the rest, and returns once every
// handler has, so that the Service can be closed.
func Serve(ctx context.Context, listener net.Listener, h http.Handler, drain time.Duration) error {
	stopping, stop := context.WithCancel(ctx)
	calls, cancelCalls := context.WithCancel(context.WithValue(context.WithoutCancel(ctx), stoppingKey{}, stopping.Done()))
	defer cancelCalls()
	var conns sync.WaitGroup
	server := &http.Server{
		Handler:           h,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		BaseContext:       func(net.Listener) context.Context { return calls },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				conns.Add(1)
			case http.StateClosed, http.StateHijacked:
				conns.Done()
			default:
			}
		},
	}
	var accepting sync.WaitGroup
	var err error
	accepting.Go(func() {
		defer stop()
		err = server.Serve(listener)
	})
	<-stopping.Done()

	defer time.AfterFunc(drain, cancelCalls).Stop()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain+lastWords)
	defer cancel()
	if server.Shutdown(deadline) != nil {
		// Close can only fail on the listener, which Shutdown has closed.
		_ = server.Close()
	}
	accepting.Wait()
	conns.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
