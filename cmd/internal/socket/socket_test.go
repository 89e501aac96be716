package socket

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/net/nettest"
)

// pair connects two sockets, and puts wrap around each.
func pair(t *testing.T, wrap func(net.Conn) net.Conn) (near, far net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if near, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		far, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close(); far.Close() })
	return wrap(near), wrap(far)
}

func TestItIsAConn(t *testing.T) {
	nettest.TestConn(t, func() (near, far net.Conn, stop func(), _ error) {
		near, far = pair(t, Wrap)
		return near, far, func() { near.Close(); far.Close() }, nil
	})
}

func TestAWriteLargerThanTheSocketArrivesWhole(t *testing.T) {
	near, far := pair(t, Wrap)
	sent := make([]byte, 32<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		if n, err := near.Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
		near.Close()
	}()
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("read %d bytes of %d: %v", len(got), len(sent), err)
	}
}

func TestAWriteThatTimesOutSaysHowMuchLeft(t *testing.T) {
	near, far := pair(t, Wrap)
	_ = near.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
	n, err := near.Write(make([]byte, 64<<20))
	near.Close()
	if got, _ := io.Copy(io.Discard, far); !errors.Is(err, os.ErrDeadlineExceeded) || got != int64(n) {
		t.Fatalf("%d bytes arrived, and the write said %d: %v", got, n, err)
	}
}

// Clients decide by an error's type and text whether to try again.
func TestErrorsAreThoseOfTheNetPackage(t *testing.T) {
	reset := func(_, far net.Conn) {
		_ = far.(interface{ SetLinger(int) error }).SetLinger(0)
		far.Close()
	}
	for what, before := range map[string]func(near, far net.Conn){
		"closed here":  func(near, _ net.Conn) { near.Close() },
		"closed there": func(_, far net.Conn) { far.Close() },
		"reset":        reset,
		"too late":     func(near, _ net.Conn) { _ = near.SetDeadline(time.Unix(1, 0)) },
	} {
		outcomes := func(wrap func(net.Conn) net.Conn) (all string) {
			near, far := pair(t, wrap)
			before(near, far)
			for _, size := range []int{1, 0} {
				for _, transfer := range []func([]byte) (int, error){near.Read, near.Write} {
					n, err := transfer(make([]byte, size))
					if failure, ok := err.(*net.OpError); ok { //nolint:errorlint // the outermost type is what is compared
						err = fmt.Errorf("%s %s, timeout %t: %#v", failure.Op, failure.Net, failure.Timeout(), failure.Err.Error())
					}
					if all += fmt.Sprintln(n, err); err == nil && n > 0 {
						return all // what follows depends on when the other end's refusal arrives
					}
				}
			}
			return all
		}
		if got, want := outcomes(Wrap), outcomes(func(c net.Conn) net.Conn { return c }); got != want {
			t.Errorf("%s:\n%swant\n%s", what, got, want)
		}
	}
}

func TestAListenerWrapsOnlyAConnection(t *testing.T) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	inner.Close()
	if c, err := (Listener{inner}).Accept(); c != nil || !errors.Is(err, net.ErrClosed) {
		t.Fatalf("got %v, %v", c, err)
	}
}
