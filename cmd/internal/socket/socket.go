// Package socket reads and writes TCP connections without telling Go's scheduler.
//
// Go treats every system call as one that may block: it wakes a monitor thread, which
// hands the waiting goroutines to another thread. Its sockets never block, so on a busy
// gateway that is waste. The saving comes only when every socket on a call's way is wrapped.
package socket

import "net"

// Listener wraps each connection that it accepts.
type Listener struct{ net.Listener }

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return Wrap(c), err
}
