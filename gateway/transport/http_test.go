package transport

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/identity"
	"github.com/sluice/sluice/gateway/identity/identitytest"
)

var modernHeaders = []string{"Mcp-Protocol-Version", modern, "Mcp-Method", "tools/call", "Mcp-Name", "sample"}

func newTestHandler(t testing.TB, service gateway.Service, auth identity.Config) http.Handler {
	t.Helper()
	auth.Host = "127.0.0.1"
	authenticator, err := identity.New(auth)
	check(t, err)
	h, err := NewHandler(service, HTTPConfig{
		Version: "1.2.3", Auth: authenticator, SessionKey: bytes.Repeat([]byte("k"), 32),
		AllowedOrigins: []string{"https://App.example.com:443/"}, Logger: quiet,
	})
	check(t, err)
	return h
}

// withJWT returns the settings for JWT mode, and the headers that prove a subject.
func withJWT(t testing.TB) (identity.Config, func(identitytest.Object) []string) {
	key := identitytest.NewKey(t, "k", "EdDSA")
	cfg := identity.Config{Mode: "jwt", Issuer: identitytest.Issuer, Audience: identitytest.Audience, JWKSURL: identitytest.NewProvider(t, key).URL}
	return cfg, func(claims identitytest.Object) []string {
		return []string{"Authorization", "Bearer " + key.Token(t, claims)}
	}
}

type endpoint struct {
	t   *testing.T
	url string
	// stop returns once Serve has.
	stop func() error
}

func listen(t *testing.T, service gateway.Service, auth identity.Config) *endpoint {
	return listenDraining(t, newTestHandler(t, service, auth), 0)
}

func listenDraining(t *testing.T, h http.Handler, drain time.Duration) *endpoint {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := background(func() error { return Serve(ctx, listener, h, drain, quiet) })
	e := &endpoint{t: t, url: "http://" + listener.Addr().String() + "/mcp", stop: sync.OnceValue(func() error {
		cancel()
		return <-done
	})}
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		check(t, e.stop())
	})
	return e
}

type response struct {
	status int
	header http.Header
	body   string
}

func (r response) expect(t *testing.T, status int, wants ...string) response {
	t.Helper()
	if r.status != status {
		t.Errorf("got %d %.500s, want the status %d", r.status, r.body, status)
	}
	contains(t, r.body, wants...)
	return r
}

// newRequest takes headers as name, value, name, value.
func newRequest(ctx context.Context, method, url, body string, headers []string) *http.Request {
	req := httptest.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	req.RequestURI = ""
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	return req
}

// do gives status 0 when the request fails.
func do(req *http.Request) response {
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return response{body: err.Error()}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return response{body: err.Error()}
	}
	return response{resp.StatusCode, resp.Header, string(body)}
}

func (e *endpoint) send(method, body string, headers ...string) response {
	return do(newRequest(e.t.Context(), method, e.url, body, headers))
}

func (e *endpoint) post(body string, headers ...string) response {
	return e.send(http.MethodPost, body, headers...)
}

// open initializes, and returns the headers with the session's added.
func (e *endpoint) open(model string, headers ...string) []string {
	e.t.Helper()
	id := e.post(initialize(model), headers...).expect(e.t, 200, `"result"`).header.Get("Mcp-Session-Id")
	return append([]string{"Mcp-Session-Id", id}, headers...)
}

func TestEveryCallReachesTheServiceAsSent(t *testing.T) {
	requests := make(chan gateway.Request, 1)
	e := listen(t, fakeService{call: func(_ context.Context, req gateway.Request) gateway.Result {
		requests <- req
		return gateway.Result{Text: []byte("{\"a\":\"\\n<\xff\"}\n"), IsError: true}
	}}, identity.Config{})
	for _, tc := range []struct{ name, arguments, wantName string }{
		{`"sample"`, `{"id": 9007199254740993,"price":1.10}`, "sample"},
		{`"hidd\u0065n"`, `{"a":1,"a":2,"b":"\ud800"}`, "hidden"},
		{`"sample"`, `"{}"`, "sample"},
		{`5`, `[1]`, ""},
	} {
		e.post(`{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"arguments": `+tc.arguments+` ,"name":`+tc.name+`}}`).
			expect(t, 200, `{"jsonrpc":"2.0","id":9007199254740993,"result":{"content":[{"type":"text","text":"{\"a\":\"\\n<\ufffd\"}\n"}],"isError":true}}`)
		if req := await(t, requests); req.Name != tc.wantName || string(req.Arguments) != tc.arguments || req.Origin.Address != "127.0.0.1" {
			t.Errorf("%+v: got %q, %s from %+v", tc, req.Name, req.Arguments, req.Origin)
		}
	}
	e.post(`{"jsonrpc":"2.0","id":1,"method":"tools/call"}`).expect(t, 200, "isError")
	await(t, requests)
}

func TestFaultyRequestsNeverReachTheService(t *testing.T) {
	e := listen(t, fakeService{call: func(_ context.Context, req gateway.Request) gateway.Result {
		t.Errorf("the service got %+v", req)
		return gateway.Result{}
	}}, identity.Config{})
	for body, want := range map[string]string{
		``:                            "-32700",
		`{"jsonrpc":"2.0","id":1,`:    "-32700",
		callSample(1) + callSample(2): "-32700",
		"[" + callSample(1) + "]":     "batches",
		`{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call"}`:                                      "-32600",
		`{"jsonrpc":"2.0","id":1,"Method":"tools/call"}`:                                                      "-32600",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","paramſ":{}}`:                                          "-32600",
		`{"jsonrpc":"2.0","id":null,"method":"tools/call"}`:                                                   "-32600",
		`{"id":7,"method":"tools/call"}`:                                                                      `"id":7,"error":{"code":-32600`,
		rpc(7, "tools/call", `"name":"a","n\u0061me":"b"`):                                                    `"id":7,"error":{"code":-32600`,
		rpc(7, "tools/call", `"name":"a","Arguments":{}`):                                                     "-32600",
		rpc(7, "tools/call", `"name":"a","arguments":`+strings.Repeat("[", 20000)+strings.Repeat("]", 20000)): "-32700",
	} {
		e.post(body).expect(t, 400, want)
	}
	e.post(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"sample"}}`).expect(t, 202)
	e.post(`{"jsonrpc":"2.0","id":1,"result":{}}`).expect(t, 202)
	e.post(callSample(1)+strings.Repeat(" ", maxMessageBytes)).expect(t, 413, "4 MiB")
	e.post(callSample(1), "Content-Type", "text/plain").expect(t, 415, "application/json")
	e.post(callSample(1), "Mcp-Protocol-Version", "1999-01-01").expect(t, 400, "-32022")
	e.post(initialize(strings.Repeat("m", 3000))).expect(t, 200, "-32602", "2048 bytes")

	call := modernSample(1, "m")
	e.post(call).expect(t, 400, "-32020")
	e.post(call, append(modernHeaders, "Mcp-Name", "other")...).expect(t, 400, "-32020")
	e.post(call, append(modernHeaders, "Mcp-Method", "tools/list")...).expect(t, 400, "-32020")
	e.post(callSample(1), modernHeaders...).expect(t, 400, "-32602")
	e.post(strings.Replace(call, "clientCapabilities", "other", 1), modernHeaders...).expect(t, 400, "-32602")
	e.post(strings.Replace(call, modern, "2099-01-01", 1), append(modernHeaders, "Mcp-Protocol-Version", "2099-01-01")...).
		expect(t, 400, "-32022", `"requested":"2099-01-01"`)
}

// What would need state on one replica is neither advertised nor served.
func TestNothingTiesAClientToAReplica(t *testing.T) {
	e := listen(t, whoami, identity.Config{})
	e.post(initialize("m")).expect(t, 200, `"capabilities":{"prompts":{},"resources":{},"tools":{}}`)
	session := e.open("m")
	e.send(http.MethodGet, "", session...).expect(t, 405)
	e.send(http.MethodDelete, "", session...).expect(t, 405)
	e.post(rpc(1, "tasks/get", `"taskId":"1"`), session...).expect(t, 200, "-32601")
	e.post(rpc(1, "subscriptions/listen", modernMeta("m")), "Mcp-Protocol-Version", modern, "Mcp-Method", "subscriptions/listen").expect(t, 404, "-32601")
	do(newRequest(t.Context(), http.MethodGet, strings.Replace(e.url, "/mcp", "/", 1), "", nil)).expect(t, 404, "/mcp")
}

func TestOriginAndHost(t *testing.T) {
	open := listen(t, whoami, identity.Config{PublicURL: "https://data.example.com"})
	for origin, status := range map[string]int{
		"http://localhost:6274": 200, "https://127.0.0.9": 200, "http://[::1]:1": 200,
		"https://app.example.com": 200, "https://data.example.com": 200,
		"http://app.example.com": 403, "https://app.example.com:8443": 403, "http://localhost.example.com": 403,
		"http://localhost@example.com": 403, "null": 403, "file://localhost": 403, "": 403,
	} {
		r := open.post(callSample(1), "Origin", origin)
		if shared := r.header.Get("Access-Control-Allow-Origin") != ""; r.status != status || shared != (origin == "https://app.example.com") {
			t.Errorf("Origin %q: got %d with %v, want %d", origin, r.status, r.header, status)
		}
	}
	for host, status := range map[string]int{"localhost:1": 200, "[::1]": 200, "DATA.example.com": 200, "rebound.example.com": 421, "127.0.0.1.example.com": 421} {
		open.post(callSample(1), "Host", host).expect(t, status)
	}

	closed := listen(t, whoami, identity.Config{Token: "secret"})
	closed.post(callSample(1), "Authorization", "Bearer secret", "Host", "any.example.com").expect(t, 200)
	closed.post(callSample(1), "Authorization", "Bearer secret", "Origin", "https://other.example.com").expect(t, 403, `{"error":"forbidden_origin","message":`)
	preflight := closed.send(http.MethodOptions, "", "Origin", "https://app.example.com", "Access-Control-Request-Headers", "authorization").expect(t, 204)
	contains(t, preflight.header.Get("Access-Control-Allow-Headers"), "authorization")
}

func TestFaultySettings(t *testing.T) {
	auth, err := identity.New(identity.Config{Host: "localhost"})
	check(t, err)
	_, err = NewHandler(whoami, HTTPConfig{Auth: auth})
	contains(t, fmt.Sprint(err), "SLUICE_SECRET")
	for _, origin := range []string{"*", "https://*.example.com", "app.example.com", "https://app.example.com/page"} {
		_, err = NewHandler(whoami, HTTPConfig{Auth: auth, SessionKey: make([]byte, 32), AllowedOrigins: []string{origin}})
		contains(t, fmt.Sprint(err), "--allowed-origins")
	}
}

func TestAuthenticationFailuresAreAnsweredAndRecorded(t *testing.T) {
	recorded := make(chan string, 1)
	service := whoami
	service.authFailure = func(kind gateway.AuthKind, origin gateway.Origin, reason string) {
		recorded <- fmt.Sprint(kind, " ", origin.Address, " ", reason)
	}
	cfg, bearer := withJWT(t)
	e := listen(t, service, cfg)
	metadata := strings.Replace(e.url, "/mcp", "/.well-known/oauth-protected-resource/mcp", 1)

	r := e.post(rpc(1, "tools/list", "")).expect(t, 401, `{"error":"unauthorized","message":"auth (jwt) refused: missing-bearer-token"}`)
	contains(t, r.header.Get("WWW-Authenticate"), `Bearer realm="fluid-mcp", resource_metadata="`+metadata+`"`)
	contains(t, await(t, recorded), "jwt 127.0.0.1 missing-bearer-token")
	do(newRequest(t.Context(), http.MethodGet, metadata, "", nil)).expect(t, 200, `"resource":"`+e.url+`"`)

	session := e.open("m", bearer(nil)...)
	e.post(callSample(1), session[:2]...).expect(t, 401)
	await(t, recorded)
	e.post(callSample(1), append(session, bearer(identitytest.Object{"exp": 0})...)...).expect(t, 401, "token-expired")
	contains(t, await(t, recorded), "token-expired")
}

func TestOriginCarriesOnlyCleanText(t *testing.T) {
	e := listen(t, fakeService{call: func(_ context.Context, req gateway.Request) gateway.Result {
		return gateway.Result{Text: fmt.Appendf(nil, "[%s|%s]", req.Origin.TraceParent, req.Origin.Client)}
	}}, identity.Config{})
	const header, meta = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	e.post(callSample(1), "Traceparent", header).expect(t, 200, "["+header+"|]")
	e.post(rpc(1, "tools/call", `"_meta":{"traceparent":"`+meta+`"}`), "Traceparent", header).expect(t, 200, "["+meta+"|]")
	e.post(callSample(1), "Traceparent", strings.Repeat("z", len(header))).expect(t, 200, "[|]")

	id := e.post(strings.Replace(initialize("m"), "raw", `\u001b`+strings.Repeat("é", 5000), 1)).header.Get("Mcp-Session-Id")
	e.post(callSample(1), "Mcp-Session-Id", id).expect(t, 200, "[|"+strings.Repeat("é", 99)+"]")
}

func TestPanicStaysPrivate(t *testing.T) {
	e := listen(t, fakeService{call: func(context.Context, gateway.Request) gateway.Result { panic("CANARY") }}, identity.Config{})
	if r := e.post(callSample(1)).expect(t, 200, `"id":1`, "-32603"); strings.Contains(r.body, "CANARY") {
		t.Errorf("got %s", r.body)
	}
}

func TestServeDrains(t *testing.T) {
	for name, drain := range map[string]time.Duration{"finished": time.Hour, "cancelled": time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			service, calls := holding()
			e := listenDraining(t, newTestHandler(t, service, identity.Config{}), drain)
			answer := background(func() response { return e.post(callSample(1)) })
			call := await(t, calls)
			stopped := background(e.stop)
			for e.post(rpc(2, "ping", "")).status != 0 {
				time.Sleep(time.Millisecond)
			}
			if name == "finished" {
				close(call.release)
			}
			await(t, answer).expect(t, 200, name)
			check(t, await(t, stopped))
		})
	}
}
