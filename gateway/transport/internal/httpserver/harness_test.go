package httpserver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/sluice/sluice/integration/testkit"
)

// site is a running server.
type site struct {
	t       *testing.T
	address string
	// stop returns the log once Serve has returned.
	stop func() string
}

func loopback(t *testing.T) net.Listener { return Must(net.Listen("tcp", "127.0.0.1:0"))(t) }

func start(t *testing.T, listener net.Listener, h http.HandlerFunc) *site {
	ctx, cancel := context.WithCancel(context.Background())
	var log bytes.Buffer
	done := make(chan error)
	go func() {
		done <- Serve(ctx, listener, h, Config{LastWords: 50 * time.Millisecond, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	}()
	s := &site{t: t, address: listener.Addr().String(), stop: sync.OnceValue(func() string {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
		return log.String()
	})}
	t.Cleanup(func() { s.stop() })
	return s
}

// client writes bytes as they are given.
type client struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

func newClient(t *testing.T, socket net.Conn) *client {
	t.Cleanup(func() { _ = socket.Close() })
	Check(t, socket.SetDeadline(time.Now().Add(30*time.Second)))
	return &client{socket, t, bufio.NewReader(socket)}
}

func (s *site) dial() *client { return newClient(s.t, Must(net.Dial("tcp", s.address))(s.t)) }

// send turns each line end into HTTP's, and a form feed into a bare one.
func (c *client) send(text string) *client {
	Must(io.WriteString(c, strings.NewReplacer("\n", "\r\n", "\f", "\n").Replace(text)))(c.t)
	return c
}

// next gives the next response's status and body, or "" at the connection's end.
func (c *client) next() string {
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.t.Fatal(err)
		}
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return fmt.Sprint(response.StatusCode, " cut short")
	}
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func (c *client) expect(responses ...string) {
	c.t.Helper()
	for _, want := range responses {
		if got := c.next(); got != want {
			c.t.Errorf("got %.300q, want %.300q", got, want)
		}
	}
}

func get(path string) string { return "GET " + path + " HTTP/1.1\nHost: h\n\n" }

func post(path, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\nHost: h\nContent-Length: %d\n\n%s", path, len(body)+strings.Count(body, "\n"), body)
}

func sayPath(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) }
