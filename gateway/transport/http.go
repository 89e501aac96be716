package transport

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/identity"
	"github.com/sluice/sluice/gateway/relay"
)

// maxPresize bounds the memory that a Content-Length alone can claim.
const maxPresize = 64 << 10

// HTTPConfig is the settings of the HTTP transports.
type HTTPConfig struct {
	// Version is the program's version, for serverInfo.
	Version string
	// Auth identifies callers. It is required, also when authentication is off.
	Auth *identity.Authenticator
	// SessionKey signs session ids: 32 bytes or more, derived from SLUICE_SECRET.
	// Replicas, and restarts, that share it share their sessions.
	SessionKey []byte
	// AllowedOrigins is --allowed-origins: the web pages that may call the gateway.
	AllowedOrigins []string
	// Relay reaches the other replicas of a fleet. It is nil for a gateway that stands alone.
	Relay *relay.Courier
	// Logger is told of panics. Nil means slog's default.
	Logger *slog.Logger
}

type handler struct {
	*dispatcher
	auth     *identity.Authenticator
	guard    *browserGuard
	sessions sessionKey
	calls    inflight
	// streams holds each open SSE stream's *stream by its name.
	streams sync.Map
	relay   *relay.Courier
}

// NewHandler serves Streamable HTTP at /mcp, HTTP+SSE at /sse, and the metadata of RFC 9728 at its well-known paths.
func NewHandler(service gateway.Service, cfg HTTPConfig) (http.Handler, error) {
	if len(cfg.SessionKey) < minSessionKey {
		return nil, fmt.Errorf("the key for session ids needs at least %d bytes: derive it from SLUICE_SECRET", minSessionKey)
	}
	guard, err := newBrowserGuard(cfg.Auth, cfg.AllowedOrigins)
	if err != nil {
		return nil, err
	}
	h := &handler{dispatcher: newDispatcher(service, cfg.Version, cfg.Logger), auth: cfg.Auth, guard: guard, sessions: cfg.SessionKey, relay: cfg.Relay}
	if cfg.Relay != nil {
		// The subscription lasts as long as the relay.
		_, err = relay.Listen(h.relay, cancelTopic, func(c cancellationNotice) bool { return h.calls.cancel(newCallKey(c.Session, c.ID)) })
	}
	if cfg.Relay != nil && err == nil {
		_, err = relay.Listen(h.relay, responseTopic, func(n responseNotice) bool { return h.questions.settle(newCallKey(n.Session, n.ID), n.Result) })
	}
	return h, err
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.guard.admit(w, r) {
		return
	}
	path := strings.TrimSuffix(r.URL.Path, "/")
	if port, ok := strings.CutPrefix(path, identity.EndpointPath+"/"); ok {
		h.authenticated(w, r, http.MethodPost, func(w http.ResponseWriter, r *http.Request, who *identity.Identity, origin gateway.Origin) {
			product, expose, _ := strings.Cut(port, "/")
			if service := h.service.Port(product, expose); service != nil {
				h.serveEndpoint(w, r, service, who, origin)
			} else {
				refuse(w, http.StatusNotFound, "not_found", "no such expose is served: a port's path is "+identity.EndpointPath+"/<product id>/<exposeId>")
			}
		})
		return
	}
	if strings.HasPrefix(path, identity.MetadataPath+identity.EndpointPath+"/") {
		path = identity.MetadataPath // whether or not the port exists, which only a caller with a credential may learn
	}
	switch path {
	case identity.EndpointPath:
		h.authenticated(w, r, http.MethodPost, func(w http.ResponseWriter, r *http.Request, who *identity.Identity, origin gateway.Origin) {
			h.serveEndpoint(w, r, h.service, who, origin)
		})
	case streamPath:
		h.authenticated(w, r, http.MethodGet, h.serveStream)
	case messagesPath:
		h.authenticated(w, r, http.MethodPost, h.servePosted)
	case identity.MetadataPath, identity.MetadataPath + identity.EndpointPath, identity.MetadataPath + streamPath:
		h.auth.ServeMetadata(w, r)
	default:
		refuse(w, http.StatusNotFound, "not_found", "the MCP endpoint is "+identity.EndpointPath)
	}
}

// authenticated passes on a request that has a good credential and the one method that its path takes.
func (h *handler) authenticated(w http.ResponseWriter, r *http.Request, method string, serve func(http.ResponseWriter, *http.Request, *identity.Identity, gateway.Origin)) {
	origin := gateway.Origin{Address: h.auth.Address(r), TraceParent: validTraceParent(r.Header.Get("Traceparent"))}
	who, reason := h.auth.Authenticate(r)
	if who == nil {
		h.service.RecordAuthFailure(r.Context(), h.auth.Kind(), origin, string(reason))
		challenge, message := h.auth.Challenge(r, reason)
		w.Header().Set("WWW-Authenticate", challenge)
		refuse(w, http.StatusUnauthorized, "unauthorized", message)
		return
	}
	if r.Method != method {
		w.Header().Set("Allow", method)
		refuse(w, http.StatusMethodNotAllowed, "method_not_allowed", "this path takes only "+method)
		return
	}
	serve(w, r, who, origin)
}

func (h *handler) serveEndpoint(w http.ResponseWriter, r *http.Request, service gateway.Service, who *identity.Identity, origin gateway.Origin) {
	body, ok := readBody(w, r, maxMessageBytes)
	if !ok {
		return
	}
	m := message{service: service}
	failure := m.decode(body)
	if failure == nil {
		failure = checkHeaders(r.Header, &m)
	}
	if failure != nil {
		send(w, http.StatusBadRequest, failure.reply(m.id))
		return
	}
	h.serveMessage(w, r, &m, who, origin)
}

func (h *handler) serveMessage(w http.ResponseWriter, r *http.Request, m *message, who *identity.Identity, origin gateway.Origin) {
	from, session := newPeer(who.Caller, "", nil), ""
	if m.introduces() && m.isRequest() {
		var failure *rpcError
		if from, failure = m.introduction(who.Caller); failure != nil {
			send(w, statusOf(m, failure.code), failure.reply(m.id))
			return
		}
	} else if session = r.Header.Get(mcp.HeaderSessionID); session != "" {
		var ok bool
		if from, ok = h.sessions.resume(who, session); !ok {
			refuse(w, http.StatusNotFound, "session_not_found", "this session is unknown, or another caller's: send initialize again")
			return
		}
	}

	if !m.isRequest() {
		// Without a session nothing tells whose request an id means.
		if m.method == mcp.MethodNotificationCancelled && session != "" {
			h.cancel(session, m.cancelled)
		} else if m.isResponse() && session != "" {
			h.settle(session, m)
		}
		w.WriteHeader(http.StatusAccepted)
		return
	}
	ctx := r.Context()
	if session != "" {
		var end func()
		ctx, end = h.calls.begin(ctx, newCallKey(session, m.id))
		defer end()
	}
	var events *eventWriter
	if (m.progressToken != nil || from.can != 0) && strings.Contains(r.Header.Get("Accept"), eventStream) {
		// The answer becomes a stream only if the call has a question, or is slow enough to have progress.
		m.asker.session = session
		m.notify = func(notification *reply) {
			if events == nil {
				events = startEvents(w)
			}
			_ = events.message(notification) // a client that has gone also ends the call's context
		}
	}
	answer := h.answer(ctx, m, from, origin)
	if events != nil {
		_ = events.message(answer)
		return
	}
	if m.method == mcp.MethodInitialize && answer.code == 0 {
		if id, err := h.sessions.issue(who, from); err != nil {
			h.log.Error("cannot issue a session id", "error", err)
			answer = errInternal.reply(m.id)
		} else {
			w.Header().Set(mcp.HeaderSessionID, id)
		}
	}
	send(w, statusOf(m, answer.code), answer)
}

const cancelTopic = "cancel"

type cancellationNotice struct {
	Session string
	ID      []byte
}

// cancel ends a session's call on whichever replica has it.
func (h *handler) cancel(session string, id jsontext.Value) {
	if !h.calls.cancel(newCallKey(session, id)) && h.relay != nil && len(id) <= maxIDBytes {
		if err := relay.Tell(h.relay, cancelTopic, cancellationNotice{session, id}); err != nil {
			h.log.Warn("cannot pass a cancellation to the other replicas", "error", err)
		}
	}
}

// readBody answers the request itself when it fails. The bytes are not pooled,
// because the Service may keep a call's arguments.
func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, bool) {
	// A page can send the other types to any site without the browser asking first.
	if mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";"); !strings.EqualFold(strings.TrimSpace(mediaType), "application/json") {
		refuse(w, http.StatusUnsupportedMediaType, "unsupported_media_type", "send Content-Type: application/json")
		return nil, false
	}
	body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, maxPresize)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		refuse(w, http.StatusRequestEntityTooLarge, "request_too_large", tooLarge(limit))
	} else if err != nil {
		refuse(w, http.StatusBadRequest, "incomplete_request", "the body did not arrive whole: send the request again")
	}
	return body.Bytes(), err == nil
}

// checkHeaders holds a request to its revision's rules for headers. A modern one
// repeats its version, method and name there for proxies to route on, so they must match the body.
func checkHeaders(header http.Header, m *message) *rpcError {
	version := header.Get(mcp.HeaderProtocolVersion)
	if !m.isRequest() || (!m.modern() && !mcp.IsModernProtocol(version)) {
		if version != "" && !mcp.IsValidProtocolVersion(version) {
			return unsupportedVersion(version)
		}
		return nil
	}
	if m.version == "" {
		return missingMeta(mcp.MetaKeyProtocolVersion)
	}
	if version != m.version {
		return &rpcError{code: mcp.HEADER_MISMATCH, message: "the " + mcp.HeaderProtocolVersion + " header must equal " + mcp.MetaKeyProtocolVersion + " in params._meta"}
	}
	if !mcp.IsValidProtocolVersion(version) {
		return unsupportedVersion(version)
	}
	name := func() (string, bool) { return m.name, true }
	if err := mcp.ValidateStandardHeadersFunc(header.Get, version, m.method, name); err != nil {
		return &rpcError{code: mcp.HEADER_MISMATCH, message: err.Error()}
	}
	return nil
}

// statusOf is the HTTP status for an answer with a JSON-RPC code. Legacy
// clients read 404 as a lost session, so for them every answer is a 200.
func statusOf(m *message, code int) int {
	switch {
	case !m.modern() || code == 0 || code == codeRefused || code == mcp.INTERNAL_ERROR:
		return http.StatusOK
	case code == mcp.METHOD_NOT_FOUND:
		return http.StatusNotFound
	default:
		return http.StatusBadRequest
	}
}

// refuse answers a request that did not get as far as JSON-RPC.
func refuse(w http.ResponseWriter, status int, code, message string) {
	r := emptyReply()
	r.bytes = fmt.Appendf(r.bytes, `{"error":%q,"message":%s}`+"\n", code, appendString(nil, message))
	send(w, status, r)
}

var jsonContentType = []string{"application/json"}

func send(w http.ResponseWriter, status int, r *reply) {
	defer r.release()
	w.Header()["Content-Type"] = jsonContentType
	w.WriteHeader(status)
	// A failed write means that the client has gone.
	_ = r.writeTo(w)
}
