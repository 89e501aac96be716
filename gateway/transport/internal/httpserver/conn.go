package httpserver

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const (
	// unwatched is how long a request runs before its client's leaving would be noticed. Most are over by then.
	unwatched = 20 * time.Millisecond
	// linger is how long a client that is still sending gets to read its refusal.
	linger = 500 * time.Millisecond
)

// conn is a connection whose context ends when its client leaves.
type conn struct {
	net.Conn
	// reader keeps what the watcher has read of the next request.
	reader *bufio.Reader
	log    *slog.Logger

	request  request
	response response

	ctx     context.Context
	cancel  context.CancelFunc
	release func() bool

	watcher  *time.Timer
	watching bool
	watched  chan struct{}
	// unread is true while the client may still be sending.
	unread atomic.Bool
}

func (c *conn) Read(p []byte) (int, error) {
	if socket, ok := c.Conn.(*tls.Conn); ok && c.request.blank.TLS == nil && !c.shakeHands(socket) {
		return 0, io.EOF
	}
	return c.reader.Read(p)
}

func (c *conn) shakeHands(socket *tls.Conn) bool {
	err := socket.HandshakeContext(c.ctx)
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = io.WriteString(plain.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nthis port speaks TLS: use https\n") // the client may have gone
	} else if err == nil {
		c.request.blank.TLS = new(socket.ConnectionState())
	} else if !errors.Is(err, io.EOF) { // which is a load balancer's probe
		c.log.Warn("a TLS handshake failed", "address", c.RemoteAddr(), "error", err)
	}
	return err == nil
}

// watch is called once a request has been read whole, so that nothing else reads until unwatch.
func (c *conn) watch() {
	c.unread.Store(false)
	_ = c.SetReadDeadline(time.Time{}) // a closed socket fails the watcher's read too
	c.watching = true
	c.watcher.Reset(unwatched)
}

func (c *conn) awaitLeaving() {
	if _, err := c.reader.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.cancel()
	}
	c.watched <- struct{}{}
}

func (c *conn) unwatch() {
	if c.watching && !c.watcher.Stop() {
		_ = c.SetReadDeadline(time.Now()) // a closed socket has ended the read already
		<-c.watched
	}
	c.watching = false
}

// Close would reset a connection with bytes still coming, and the client could lose the answer. So it waits for them.
func (c *conn) Close() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.unread.Swap(false) && half.CloseWrite() == nil {
		_ = c.SetReadDeadline(time.Now().Add(linger))
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	c.cancel()
	c.release()
	return c.Conn.Close()
}
