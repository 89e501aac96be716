// Package httpserver runs an http.Handler on fasthttp, whose server takes much
// less of a call's time than that of net/http.
//
// fasthttp's own adaptor will not do. Its strings point into buffers that the
// next caller's request overwrites, and it does not notice a client that has left.
package httpserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	headerTimeout = 10 * time.Second
	readTimeout   = time.Minute
	writeTimeout  = time.Minute
	// idleTimeout is longer than load balancers', so that they close first and
	// never send a request into a connection that is closing.
	idleTimeout = 11 * time.Minute
	// maxHeaderBytes is also what each open connection takes to read with.
	maxHeaderBytes = 32 << 10
	// writeBytes is how much of a response leaves in one write.
	writeBytes = 16 << 10
)

// Config is the settings of Serve.
type Config struct {
	// Drain is the time that requests in flight get when the server stops. They are
	// then cancelled, and have LastWords to answer before their connections are closed.
	Drain, LastWords time.Duration
	Logger           *slog.Logger
}

type stoppingKey struct{}

// Stopping finds, in a request's context, a channel that is closed when the server begins to drain.
func Stopping(ctx context.Context) <-chan struct{} {
	stopping, _ := ctx.Value(stoppingKey{}).(<-chan struct{})
	return stopping
}

// Serve answers requests until ctx ends. It then stops accepting, drains, and returns once every handler has.
//
// A request's context is its connection's, so it does not end with the handler.
// The request itself is used again: a handler may keep only its strings.
func Serve(ctx context.Context, inner net.Listener, h http.Handler, cfg Config) error {
	stopping, stop := context.WithCancel(ctx)
	requests, cancelRequests := context.WithCancel(context.WithValue(context.WithoutCancel(ctx), stoppingKey{}, stopping.Done()))
	defer cancelRequests()
	sockets, closeSockets := context.WithCancel(context.WithoutCancel(ctx))
	defer closeSockets()

	var open, working sync.WaitGroup
	server := newServer(h, &open)
	accepted := make(chan error)
	working.Go(func() {
		err := server.Serve(&listener{Listener: inner, requests: requests, sockets: sockets, log: cfg.Logger})
		stop()
		accepted <- err
	})
	<-stopping.Done()

	defer time.AfterFunc(cfg.Drain, cancelRequests).Stop()
	defer time.AfterFunc(cfg.Drain+cfg.LastWords, closeSockets).Stop()
	_ = inner.Close() // it fails only if it was closed, which has ended Serve too
	err := <-accepted
	shutdown, done := context.WithCancel(context.WithoutCancel(ctx))
	working.Go(func() { _ = server.ShutdownWithContext(shutdown) }) // it closes each connection that falls idle
	open.Wait()
	done()
	working.Wait()
	return err
}

func newServer(h http.Handler, open *sync.WaitGroup) *fasthttp.Server {
	return &fasthttp.Server{
		Handler:      func(f *fasthttp.RequestCtx) { handle(f, h) },
		ErrorHandler: refuse,
		ReadTimeout:  headerTimeout,
		HeaderReceived: func(*fasthttp.RequestHeader) fasthttp.RequestConfig {
			return fasthttp.RequestConfig{ReadTimeout: readTimeout}
		},
		IdleTimeout:     idleTimeout,
		ReadBufferSize:  maxHeaderBytes,
		WriteBufferSize: writeBytes,
		// Connections share the buffers for bodies and for writing.
		ReduceMemoryUsage: true,
		// Past its first 8 KiB, a body is read only when the handler asks, which is after it has checked the credential.
		StreamRequestBody:            true,
		DisablePreParseMultipartForm: true,
		CloseOnShutdown:              true,
		LazyRequestTime:              true,
		NoDefaultServerHeader:        true,
		// Its messages quote the request, and so the credential.
		Logger: log.New(io.Discard, "", 0),
		ConnState: func(c net.Conn, state fasthttp.ConnState) {
			switch state {
			case fasthttp.StateNew:
				open.Add(1)
			case fasthttp.StateIdle:
				c.(*conn).unread.Store(false)
			case fasthttp.StateClosed:
				open.Done()
			default:
			}
		},
	}
}

func handle(f *fasthttp.RequestCtx, h http.Handler) {
	c := f.Conn().(*conn)
	defer func() {
		c.unwatch()
		c.request.release(&f.Request.Header)
		if p := recover(); p != nil {
			// The value may quote data, so the log gets only its type.
			c.log.Error("panic while serving a request", "type", fmt.Sprintf("%T", p), "stack", string(debug.Stack()))
			_ = c.Close() // so that no part of the response passes for the whole
		}
	}()
	r, err := c.request.take(f, c)
	if err != nil {
		refuse(f, err)
		return
	}
	w := &c.response
	clear(w.header)
	*w = response{f: f, conn: c, header: w.header}
	h.ServeHTTP(w, r)
	// Chunks that are unread may be more than fasthttp will skip, which it would find only after it had promised to keep the connection.
	if r.ContentLength == inChunks && c.unread.Load() {
		f.SetConnectionClose()
	}
	w.finish()
}

// refuse answers what is not a request, and ends its connection.
func refuse(f *fasthttp.RequestCtx, err error) {
	status, message := http.StatusBadRequest, "this is not a well-formed HTTP/1.1 request"
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok || errors.Is(err, errManyFields) {
		status, message = http.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("the request's headers are over %d KiB or %d lines", maxHeaderBytes>>10, maxFields)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		status, message = http.StatusRequestTimeout, "the request did not arrive in time"
	}
	f.Request.Header = fasthttp.RequestHeader{} // as release does
	f.Error(message+"\n", status)
	f.SetConnectionClose()
	_ = f.SetWriteDeadline(time.Now().Add(writeTimeout)) // a closed socket fails the write too
	f.Conn().(*conn).unread.Store(true)
}
