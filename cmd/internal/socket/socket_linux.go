package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// conn leaves waiting, deadlines and closing to the net package.
type conn struct {
	*net.TCPConn
	raw syscall.RawConn
}

// Wrap returns anything but a TCP connection as it is.
func Wrap(c net.Conn) net.Conn {
	if tcp, ok := c.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return &conn{tcp, raw}
		}
	}
	return c
}

func (c *conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return c.TCPConn.Read(p)
	}
	t := transfer{call: unix.SYS_RECVFROM, bytes: p}
	if err := c.raw.Read(t.step); err != nil || t.errno != 0 {
		return 0, c.failure("read", err, t.errno)
	}
	if t.done == 0 {
		return 0, io.EOF
	}
	return t.done, nil
}

func (c *conn) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return c.TCPConn.Write(p)
	}
	t := transfer{call: unix.SYS_SENDTO, bytes: p}
	if err := c.raw.Write(t.step); err != nil || t.errno != 0 {
		return t.done, c.failure("write", err, t.errno)
	}
	return t.done, nil
}

// failure is the error that the net package would give.
func (c *conn) failure(op string, waiting error, errno syscall.Errno) error {
	cause := os.NewSyscallError(op, errno)
	if waiting != nil {
		cause = errors.Unwrap(waiting)
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: cause}
}

// transfer is one Read or Write.
type transfer struct {
	call  uintptr
	bytes []byte
	done  int
	errno syscall.Errno
}

// step returns false to be called again once the socket is ready. A call that does not wait is never interrupted.
func (t *transfer) step(fd uintptr) (finished bool) {
	keepMonitorAwake()
	for t.done < len(t.bytes) {
		n, _, errno := unix.RawSyscall6(t.call, fd, uintptr(unsafe.Pointer(&t.bytes[t.done])), uintptr(len(t.bytes)-t.done), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
		if errno == unix.EAGAIN {
			return false
		} else if errno != 0 {
			t.errno = errno
			break
		}
		if t.done += int(n); t.call == unix.SYS_RECVFROM {
			break
		}
	}
	return true
}
