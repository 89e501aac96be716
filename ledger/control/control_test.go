package control

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/ledger/bus"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

// site is a server, with a client that is not Sluice.
type site struct {
	*testing.T
	server *bus.Server
	bus    *bus.Bus
	js     jetstream.JetStream
	// sent counts the writes of bus.
	sent atomic.Int64
}

type countingConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func (s *site) InProcessConn() (net.Conn, error) { return s.server.Dial() }

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, server: lt.Must(bus.StartServer(t.TempDir(), slog.New(slog.DiscardHandler)))(t)}
	t.Cleanup(s.server.Close)
	s.bus = lt.Must(bus.ConnectEmbedded(t.Context(), func() (net.Conn, error) {
		conn, err := s.server.Dial()
		return countingConn{conn, &s.sent}, err
	}, bus.Config{}))(t)
	t.Cleanup(s.bus.Close)
	conn := lt.Must(nats.Connect("", nats.InProcessServer(s)))(t)
	t.Cleanup(conn.Close)
	s.js = lt.Must(jetstream.New(conn))(t)
	return s
}

func (s *site) reader(letter string) *Reader {
	return &Reader{Bus: s.bus, Key: lt.Must(KeyOf(bytes.Repeat([]byte(letter), 32)))(s)}
}

func (s *site) suspend(r *Reader, model string) {
	lt.Must(r.Write(s.Context(), func(*State) (Event, error) { return Event{Action: Suspend, Party: Party{"model", model}}, nil }))(s)
}

func (s *site) follow(letter string) *Follower {
	f := lt.Must(Follow(s.Context(), FollowerConfig{
		Bus: s.bus, Key: s.reader(letter).Key, Anchor: true, Apply: func(*State) {}, Logger: slog.New(slog.DiscardHandler),
	}))(s)
	s.Cleanup(f.Close)
	return f
}

// appendNext appends an event that is in turn, with no news of it.
func (s *site) appendNext(r *Reader, e Event, successor *Key) {
	lt.Must(r.Read(s.Context()))(s)
	e.Stream, e.N, e.Prev = r.head.Anchor, r.last.N+1, r.hash
	message, _, err := seal(e, eventPurpose, r.Key, successor)
	lt.Check(s, err)
	lt.Must(s.bus.AppendControl(s.Context(), bus.ControlMessage{Data: message}, nil))(s)
}

func (s *site) wantUntrusted(r *Reader, text string) {
	s.Helper()
	if _, err := r.Read(s.Context()); !errors.Is(err, ErrUntrusted) || !strings.Contains(err.Error(), text) {
		s.Errorf("want a refusal with %q, got %v", text, err)
	}
}

func TestAHistoryCannotBeHandedToAKeyThatDidNotAcceptIt(t *testing.T) {
	s := newSite(t)
	stranger, fleet := s.reader("x"), s.reader("a")
	s.suspend(stranger, "m")
	s.appendNext(stranger, Event{Header: Header{V: version}, Action: Rotate, Successor: fleet.Key.public()}, stranger.Key)
	s.wantUntrusted(fleet, "another SLUICE_SECRET")
}

func TestAnOldKeyDecidesNothingAfterARotation(t *testing.T) {
	s := newSite(t)
	old, next := s.reader("a"), s.reader("b")
	s.suspend(old, "m")
	lt.Check(t, next.Rotate(t.Context(), old.Key, "test"))
	s.appendNext(old, Event{Header: Header{V: version}, Action: Resume, Party: Party{"model", "m"}}, nil)
	for _, letter := range []string{"a", "b"} {
		if f := s.follow(letter); !f.Suspended("model", "m") || f.Ignored() != 1 {
			t.Errorf("with secret %s: suspended is %t, with %d ignored", letter, f.Suspended("model", "m"), f.Ignored())
		}
	}
}

func TestALaterVersionsEventIsNotPassedOver(t *testing.T) {
	for name, e := range map[string]Event{"format": {Header: Header{V: version + 1}}, "action": {Header: Header{V: version}, Action: "banish"}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			lt.Check(t, s.reader("a").Anchor(t.Context()))
			s.appendNext(s.reader("a"), e, nil)
			r := s.reader("a")
			s.wantUntrusted(r, "upgrade Sluice")
			s.wantUntrusted(r, "upgrade Sluice")
		})
	}
}

func TestLostEventsAreNoticed(t *testing.T) {
	s := newSite(t)
	ctx, running := t.Context(), s.reader("a")
	s.suspend(running, "m")
	s.suspend(running, "n")
	config := lt.Must(s.js.Stream(ctx, bus.ControlStream))(t).CachedInfo().Config
	first := lt.Must(s.bus.ControlMessage(ctx, 1))(t)

	trimmed := config
	trimmed.MaxMsgs, trimmed.Discard = 1, jetstream.DiscardOld
	lt.Must(s.js.UpdateStream(ctx, trimmed))(t)
	s.wantUntrusted(s.reader("a"), "events are missing")

	lt.Check(t, s.js.DeleteStream(ctx, bus.ControlStream))
	s.wantUntrusted(running, "events are missing")

	// A backup from before the second event, which has grown as long again.
	lt.Must(s.js.CreateStream(ctx, config))(t)
	lt.Must(s.bus.AppendControl(ctx, first, nil))(t)
	s.suspend(s.reader("a"), "other")
	s.wantUntrusted(running, "events are missing")
}

func TestJunkStopsNeitherACommandNorAGateway(t *testing.T) {
	s := newSite(t)
	f := s.follow("a")
	conn := lt.Must(s.server.Dial())(t)
	defer conn.Close()
	lt.Must(conn.Read(make([]byte, 4096)))(t)
	const badHeader = "not a header\r\n\r\n"
	lt.Must(fmt.Fprintf(conn, "CONNECT {\"headers\":true,\"verbose\":false}\r\nHPUB sluice.control.event %d %[1]d\r\n%s\r\n", len(badHeader), badHeader))(t)

	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			case <-time.After(time.Millisecond):
				_, _ = s.js.Publish(t.Context(), "sluice.control.event", []byte("junk"))
			}
		}
	}()
	s.suspend(s.reader("a"), "m")
	close(stop)
	<-stopped
	lt.Check(t, f.Confirm(t.Context()))
	if !f.Suspended("model", "m") || f.Ignored() == 0 {
		t.Errorf("suspended is %t, with %d ignored", f.Suspended("model", "m"), f.Ignored())
	}
}

func TestAnIdleGatewayAsksNothingUntilItIsCalled(t *testing.T) {
	s := newSite(t)
	f := s.follow("a")
	s.appendNext(s.reader("a"), Event{Header: Header{V: version}, Action: Suspend, Party: Party{"model", "m"}}, nil)
	sent := s.sent.Load()
	time.Sleep(Window + Window/10)
	// The client may answer one ping of the server's.
	if now := s.sent.Load(); now > sent+1 || f.Suspended("model", "m") {
		t.Errorf("it wrote %d times while idle", now-sent)
	}
	lt.Check(t, f.Confirm(t.Context()))
	if !f.Suspended("model", "m") {
		t.Error("it confirmed without the event")
	}

	s.server.Close()
	time.Sleep(Window)
	if f.Confirm(t.Context()) == nil {
		t.Error("it confirmed without NATS")
	}
}
