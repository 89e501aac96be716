package transport

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/gateway"
)

func TestMain(m *testing.M) {
	// fasthttp's housekeepers sleep through a server's end.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"))
}

const (
	modern = "2026-07-28"
	legacy = "2025-11-25"

	patience = 30 * time.Second
)

var quiet = slog.New(slog.DiscardHandler)

type fakeService struct {
	call        func(context.Context, gateway.Request) gateway.Result
	authFailure func(gateway.AuthKind, gateway.Origin, string)
}

func (fakeService) Port(string, string) gateway.Service { return nil }

func (fakeService) Instructions() string { return "Call describe first." }

func (fakeService) Tools() []gateway.ToolInfo {
	schema := json.RawMessage("{\n\"type\":\"object\",\"properties\":{}}")
	return []gateway.ToolInfo{
		{Name: "sample", Description: "Rows.", InputSchema: schema, ReadOnly: true},
		{Name: "drop", Description: "No rows.", InputSchema: schema, Destructive: true},
	}
}

func (fakeService) Resources() []gateway.ResourceInfo {
	return []gateway.ResourceInfo{
		{URI: "forge://port/open", Name: "open", MIMEType: "application/yaml"},
		{URI: "forge://port/closed", Name: "closed", MIMEType: "text/plain"},
	}
}

func (f fakeService) CallTool(ctx context.Context, req gateway.Request) gateway.Result {
	return f.call(ctx, req)
}

func (fakeService) ReadResource(_ context.Context, req gateway.Request) gateway.Result {
	switch req.Name {
	case "forge://port/open":
		return gateway.Result{Text: []byte("id: \"é\"\n")}
	case "forge://port/closed":
		return gateway.Result{Text: []byte(`{"error":"AgentPolicyDenied","message":"not for you"}`), IsError: true}
	default:
		return gateway.Result{Text: []byte(`{"error":"NotFound","message":"no such resource"}`), IsError: true, NotFound: true}
	}
}

func (f fakeService) RecordAuthFailure(_ context.Context, kind gateway.AuthKind, origin gateway.Origin, reason string) {
	f.authFailure(kind, origin, reason)
}

// whoami answers with the caller, and refuses any tool but sample.
var whoami = fakeService{call: func(_ context.Context, req gateway.Request) gateway.Result {
	c := req.Caller
	return gateway.Result{Text: fmt.Appendf(nil, "%s model=%s client=%s", c.AuthKind, c.Model, req.Origin.Client), IsError: req.Name != "sample"}
}}

// heldCall is a call that runs until it is released or cancelled.
type heldCall struct {
	ctx     context.Context
	release chan struct{}
}

func holding() (fakeService, <-chan heldCall) {
	calls := make(chan heldCall, 1000)
	return fakeService{call: func(ctx context.Context, _ gateway.Request) gateway.Result {
		held := heldCall{ctx, make(chan struct{})}
		calls <- held
		select {
		case <-held.release:
			return gateway.Result{Text: []byte("finished")}
		case <-ctx.Done():
			return gateway.Result{Text: []byte("cancelled"), IsError: true}
		}
	}}, calls
}

func await[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatal("timed out")
		panic("unreachable")
	}
}

// background runs f and delivers its result.
func background[T any](f func() T) <-chan T {
	c := make(chan T, 1)
	go func() { c <- f() }()
	return c
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("got %.500s\nwant it to contain %s", got, want)
		}
	}
}

func rpc(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, id, method, params)
}

func callSample(id int) string { return rpc(id, "tools/call", `"name":"sample"`) }

func declaring(model string) string {
	return fmt.Sprintf(`{"experimental":{"fluid":{"model":%q}}}`, model)
}

func initialize(model string) string {
	return rpc(0, "initialize", `"protocolVersion":"`+legacy+`","clientInfo":{"name":"raw","version":"1"},"capabilities":`+declaring(model))
}

func modernMeta(model string) string {
	return `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + modern + `","io.modelcontextprotocol/clientCapabilities":` + declaring(model) + `}`
}

func modernSample(id int, model string) string {
	return rpc(id, "tools/call", `"name":"sample",`+modernMeta(model))
}

func cancellation(id string) string {
	return `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`
}
