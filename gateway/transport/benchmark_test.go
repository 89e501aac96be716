package transport

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/identity/identitytest"
)

// sink is a ResponseWriter that costs nothing.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) WriteHeader(status int)      { s.status = status }
func (s *sink) Write(p []byte) (int, error) { return len(p), nil }

// BenchmarkToolsCall is the handler's own cost for a call with a JWT: no network and no pipeline.
func BenchmarkToolsCall(b *testing.B) {
	const arguments = `"name":"sample","arguments":{"limit":10,"filters":{"country":"DE"}}`
	for _, rows := range []int{10, 100} {
		text := []byte(strings.Repeat(`{"id":123456,"email":"[REDACTED-PII]","country":"DE","amount":"1234.50","day":"2024-01-02"},`, rows))
		cfg, bearer := withJWT(b)
		h := newTestHandler(b, fakeService{call: func(context.Context, gateway.Request) gateway.Result { return gateway.Result{Text: text} }}, cfg)
		token := bearer(identitytest.Object{"sub": "a", "model": "m", "tenant_id": "t"})
		w := &sink{header: http.Header{}}
		h.ServeHTTP(w, newRequest(b.Context(), http.MethodPost, "/mcp", initialize("m"), token))

		for _, era := range []struct {
			name, body string
			headers    []string
		}{
			{"session", rpc(1, "tools/call", arguments), []string{"Mcp-Session-Id", w.header.Get("Mcp-Session-Id")}},
			{"stateless", rpc(1, "tools/call", arguments+","+modernMeta("m")), modernHeaders},
		} {
			b.Run(fmt.Sprintf("%s/rows=%d", era.name, rows), func(b *testing.B) {
				req := newRequest(b.Context(), http.MethodPost, "/mcp", era.body, append(token, era.headers...))
				body := strings.NewReader("")
				req.Body = io.NopCloser(body)
				b.ReportAllocs()
				for b.Loop() {
					body.Reset(era.body)
					if h.ServeHTTP(w, req); w.status != http.StatusOK {
						b.Fatalf("status %d", w.status)
					}
				}
			})
		}
	}
}
