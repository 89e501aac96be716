package httpserver

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/sluice/sluice/integration/testkit"
)

// secured starts a server on TLS, and returns a way to reach it.
func secured(t *testing.T, h http.HandlerFunc) (*site, func() *client) {
	lender := httptest.NewTLSServer(nil) // of a certificate, and of a client that trusts it
	defer lender.Close()
	s := start(t, tls.NewListener(loopback(t), lender.TLS), h)
	return s, func() *client {
		return newClient(t, Must(tls.Dial("tcp", s.address, lender.Client().Transport.(*http.Transport).TLSClientConfig))(t))
	}
}

func plainAndSecured(t *testing.T, h http.HandlerFunc) []func() *client {
	_, dial := secured(t, h)
	return []func() *client{start(t, loopback(t), h).dial, dial}
}

func TestAClientThatLeavesEndsItsRequest(t *testing.T) {
	began := make(chan context.Context)
	for _, dial := range plainAndSecured(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		began <- r.Context()
		<-r.Context().Done()
	}) {
		for _, request := range []string{get("/"), post("/", "a"), post("/", strings.Repeat("a", 100_000)), chunked + "\n1\na\n0\n\n"} {
			for _, after := range []time.Duration{0, 2 * unwatched} {
				c := dial().send(request)
				ctx := <-began
				if time.Sleep(after); ctx.Err() != nil {
					t.Error("the request ended while its client waited")
				}
				Check(t, c.Close())
				Eventually(t, "the request's end", func() bool { return ctx.Err() != nil })
			}
		}
	}
}

// vanishing is a listener whose clients do not leave, but are found dead by TCP's keep-alive.
type vanishing struct{ net.Listener }

type vanished struct{ net.Conn }

func (l vanishing) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	return vanished{socket}, err
}

func (c vanished) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		err = &net.OpError{Op: "read", Err: os.NewSyscallError("read", syscall.ETIMEDOUT)}
	}
	return n, err
}

func TestADeadClientEndsItsRequest(t *testing.T) {
	began := make(chan context.Context)
	c := start(t, vanishing{loopback(t)}, func(_ http.ResponseWriter, r *http.Request) {
		began <- r.Context()
		<-r.Context().Done()
	}).dial().send(get("/"))
	ctx := <-began
	Check(t, c.Close())
	Eventually(t, "the request's end", func() bool { return ctx.Err() != nil })
}

func TestWatchingTakesNothingFromTheNextRequest(t *testing.T) {
	for _, dial := range plainAndSecured(t, func(w http.ResponseWriter, r *http.Request) {
		wait, _ := time.ParseDuration(r.URL.RawQuery)
		if time.Sleep(wait); r.Context().Err() == nil {
			sayPath(w, r)
		}
	}) {
		c, slow := dial(), get("/slow?"+(3*unwatched).String())
		c.send(slow).expect("200 /slow")
		c.send(slow)
		time.Sleep(2 * unwatched)
		c.send(slow+get("/next")).expect("200 /slow", "200 /slow", "200 /next")
		// These end about when the watch begins.
		for i := range 20 {
			c.send(get("/edge?" + (unwatched + time.Duration(i-15)*20*time.Microsecond).String())).expect("200 /edge")
		}
	}
}

func TestTLS(t *testing.T) {
	s, dial := secured(t, func(w http.ResponseWriter, r *http.Request) {
		if r.TLS != nil && r.TLS.HandshakeComplete {
			sayPath(w, r)
		}
	})
	dial().send(get("/")).expect("200 /")
	s.dial().send(get("/")).expect("400 this port speaks TLS: use https\n")
	Check(t, s.dial().Close())
	if _, err := tls.Dial("tcp", s.address, &tls.Config{MinVersion: tls.VersionTLS12}); err == nil {
		t.Fatal("a client that knows no such authority was satisfied")
	}
	dial().send(get("/")).expect("200 /")
	if log := s.stop(); strings.Count(log, "a TLS handshake failed") != 1 {
		t.Errorf("the log is %s", log)
	}
}

// scarce is a listener that is out of descriptors at first.
type scarce struct {
	net.Listener
	failed bool
}

func (l *scarce) Accept() (net.Conn, error) {
	if !l.failed {
		l.failed = true
		return nil, &net.OpError{Op: "accept", Err: os.NewSyscallError("accept4", syscall.EMFILE)}
	}
	return l.Listener.Accept()
}

func TestAShortageOfDescriptorsPasses(t *testing.T) {
	start(t, &scarce{Listener: loopback(t)}, sayPath).dial().send(get("/")).expect("200 /")
}

func TestNoClientHoldsUpTheEnd(t *testing.T) {
	writing := make(chan struct{})
	s := start(t, loopback(t), func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/endless" {
			close(writing)
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<20))
			}
		}
	})
	silent, halfway, idle := s.dial(), s.dial().send("GET / HTTP/1.1\nHost"), s.dial()
	idle.send(get("/")).expect("200 ")
	s.dial().send(get("/endless"))
	<-writing
	s.stop()
	for _, c := range []*client{silent, halfway, idle} {
		c.expect("")
	}
}
