package httpserver

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/valyala/fasthttp"
)

// maxBuffered is the longest body that is held until its handler returns.
const maxBuffered = 512 << 10

// response is left for fasthttp to send, unless it is flushed or long. It is
// then a stream, which fasthttp cannot take from a running handler, so it goes
// straight to the connection and is the last there.
type response struct {
	f       *fasthttp.RequestCtx
	conn    *conn
	header  http.Header
	started bool

	// stream writes to wire, in chunks where the client knows them.
	stream io.Writer
	wire   *bufio.Writer
	// timed is true once the writes up to the next flush have their deadline.
	timed bool
}

func (w *response) Header() http.Header { return w.header }

func (w *response) WriteHeader(status int) {
	if w.started {
		return
	}
	w.started = true
	w.f.SetStatusCode(status)
	for name, values := range w.header {
		for _, value := range values {
			w.f.Response.Header.Add(name, value)
		}
	}
}

func (w *response) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.stream == nil && len(w.f.Response.Body())+len(p) <= maxBuffered {
		return w.f.Write(p)
	}
	w.beStream()
	return w.stream.Write(p)
}

// FlushError is for http.ResponseController.
func (w *response) FlushError() error {
	w.WriteHeader(http.StatusOK)
	w.beStream()
	w.timed = false
	return w.wire.Flush()
}

// allowTime starts the client's time to read. It also has fasthttp send the response at once: one
// that it held back for a pipelined request would be overtaken by that request's stream.
func (w *response) allowTime() {
	if !w.timed {
		w.timed = true
		_ = w.f.SetWriteDeadline(time.Now().Add(writeTimeout)) // a closed socket fails the write too
	}
}

func (w *response) beStream() {
	if w.allowTime(); w.stream != nil {
		return
	}
	w.wire = bufio.NewWriterSize(w.conn, writeBytes)
	w.stream = w.wire
	head := &w.f.Response.Header
	head.SetConnectionClose()
	if w.f.Request.Header.IsHTTP11() {
		head.SetContentLength(-1)
		w.stream = httputil.NewChunkedWriter(w.wire)
	}
	// The wire keeps its first error for the next write.
	_ = head.Write(w.wire)
	_, _ = w.stream.Write(w.f.Response.Body())
}

// finish ignores a failed write, which means that the client has gone.
func (w *response) finish() {
	w.WriteHeader(http.StatusOK)
	w.conn.unwatch()
	w.conn.unread.Store(true) // should this response be its last, it may have sent the next request
	if w.allowTime(); w.stream == nil {
		return
	}
	if chunks, ok := w.stream.(io.Closer); ok {
		_ = chunks.Close()
		_, _ = w.wire.WriteString("\r\n")
	}
	_ = w.wire.Flush()
	_ = w.conn.Close()
}
