package transport

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/identity"
	"github.com/sluice/sluice/gateway/relay"
	"github.com/sluice/sluice/gateway/transport/internal/httpserver"
)

// HTTP+SSE is the transport of 2024-11-05, at FLUID's paths: a GET opens a
// stream, and each reply to a POST arrives on it.
const (
	streamPath   = identity.StreamPath
	messagesPath = "/messages"

	// maxPostedBytes leaves a relayed message within what NATS carries by default.
	maxPostedBytes      = 512 << 10
	maxStreamUnanswered = 256
	// heartbeat is shorter than proxies' idle timeouts.
	heartbeat = 15 * time.Second
)

// parcel is a client's message on its way to its stream.
type parcel struct {
	Origin  gateway.Origin
	Message []byte
}

// stream is an open SSE stream.
type stream struct {
	*duplex
	ctx context.Context

	mu     sync.Mutex // keeps the messages in order
	closed bool
}

// take reports whether the stream was still open.
func (s *stream) take(p parcel) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.receive(s.ctx, p.Message, p.Origin)
	}
	return !s.closed
}

func (s *stream) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.finish()
}

func streamTopic(name string) string { return "sse." + name }

// streamSignature ties a stream to the caller that opened it, in a way that any replica can check.
func (h *handler) streamSignature(owner *identity.Identity, name string) string {
	return string(h.sessions.sign(owner, streamTopic(name)))
}

func (h *handler) serveStream(w http.ResponseWriter, r *http.Request, who *identity.Identity, _ gateway.Origin) {
	ctx, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	name := rand.Text()
	s := &stream{duplex: newDuplex(h.dispatcher, who.Caller, maxStreamUnanswered, ctx.Done()), ctx: ctx}
	if h.relay != nil {
		stop, err := relay.Listen(h.relay, streamTopic(name), s.take)
		if err != nil {
			h.relayFailed(w, err)
			return
		}
		defer stop()
	}
	h.streams.Store(name, s)
	defer h.streams.Delete(name)

	// When the server drains, the stream takes no more, and ends once its calls are answered.
	var closing sync.WaitGroup
	closing.Go(func() {
		select {
		case <-httpserver.Stopping(ctx):
		case <-ctx.Done():
		}
		s.close()
	})
	endpoint := messagesPath + "/?session_id=" + name + "." + h.streamSignature(who, name)
	if public := h.auth.PublicURL(); public != nil {
		endpoint = public.EscapedPath() + endpoint
	}
	s.write(w, endpoint)
	hangUp()
	closing.Wait()
}

// write returns when the replies end or the client has gone.
func (s *stream) write(w http.ResponseWriter, endpoint string) {
	events := startEvents(w)
	beats := time.NewTicker(heartbeat)
	defer beats.Stop()
	for err := events.note("event: endpoint\ndata: " + endpoint); err == nil; {
		select {
		case r, open := <-s.replies:
			if !open {
				return
			}
			err = events.message(r)
		case <-beats.C:
			err = events.note(": alive")
		}
	}
}

func (h *handler) servePosted(w http.ResponseWriter, r *http.Request, who *identity.Identity, origin gateway.Origin) {
	body, ok := readBody(w, r, maxPostedBytes)
	if !ok {
		return
	}
	taken := false
	name, signature, _ := strings.Cut(r.URL.Query().Get("session_id"), ".")
	if hmac.Equal([]byte(signature), []byte(h.streamSignature(who, name))) {
		var err error
		if taken, err = h.deliver(r.Context(), name, parcel{Origin: origin, Message: body}); err != nil {
			h.relayFailed(w, err)
			return
		}
	}
	if !taken {
		refuse(w, http.StatusNotFound, "session_not_found", "this stream has ended, or is another caller's: open "+streamPath+" again")
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

func (h *handler) deliver(ctx context.Context, name string, p parcel) (taken bool, err error) {
	if s, here := h.streams.Load(name); here {
		return s.(*stream).take(p), nil
	}
	if h.relay == nil {
		return false, nil
	}
	return relay.Ask[bool](ctx, h.relay, streamTopic(name), p)
}

func (h *handler) relayFailed(w http.ResponseWriter, err error) {
	h.log.Warn("cannot reach the other replicas", "error", err)
	w.Header().Set("Retry-After", "2")
	refuse(w, http.StatusServiceUnavailable, "relay_unavailable", "the gateway's replicas cannot reach each other: try again")
}
