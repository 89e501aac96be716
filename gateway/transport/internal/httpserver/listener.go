package httpserver

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"
)

// acceptAgain is the pause while the process has no descriptor left.
const acceptAgain = 500 * time.Millisecond

type listener struct {
	net.Listener
	// requests is the parent of each connection's context. When sockets ends, they are all closed.
	requests, sockets context.Context
	log               *slog.Logger
}

// Accept outlasts a shortage of descriptors, at which fasthttp would stop serving.
func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	for errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		l.log.Warn("cannot accept a connection", "error", err)
		time.Sleep(acceptAgain)
		socket, err = l.Listener.Accept()
	}
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, reader: bufio.NewReaderSize(socket, 1), log: l.log, watched: make(chan struct{}, 1)}
	c.ctx, c.cancel = context.WithCancel(l.requests)
	c.request.blank = *(&http.Request{Header: http.Header{}, Body: http.NoBody, RemoteAddr: socket.RemoteAddr().String()}).WithContext(c.ctx)
	c.response.header = http.Header{}
	c.release = context.AfterFunc(l.sockets, func() { _ = socket.Close() })
	c.watcher = time.AfterFunc(idleTimeout, c.awaitLeaving)
	c.watcher.Stop()
	return c, nil
}
