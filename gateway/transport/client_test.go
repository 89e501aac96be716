package transport

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/identity"
)

// eachClient runs a test with the official SDK's client on every transport and revision.
func eachClient(t *testing.T, service gateway.Service, test func(*testing.T, *mcp.ClientSession, string)) {
	transports := map[string]func(*testing.T) mcp.Transport{
		"http": func(t *testing.T) mcp.Transport {
			return &mcp.StreamableClientTransport{Endpoint: listen(t, service, identity.Config{}).url}
		},
		"sse": func(t *testing.T) mcp.Transport {
			return &mcp.SSEClientTransport{Endpoint: listen(t, service, identity.Config{}).at(streamPath)}
		},
		"stdio": func(t *testing.T) mcp.Transport {
			p := startStdio(t, service, StdioConfig{})
			return &mcp.IOTransport{Reader: io.NopCloser(p.out), Writer: p.in}
		},
	}
	for name, open := range transports {
		for _, version := range []string{modern, legacy, "2025-06-18", "2025-03-26", "2024-11-05"} {
			t.Run(name+"/"+version, func(t *testing.T) {
				client := mcp.NewClient(&mcp.Implementation{Name: "sdk", Version: "9"}, &mcp.ClientOptions{
					Capabilities:           &mcp.ClientCapabilities{Experimental: map[string]any{"fluid": map[string]any{"model": "m"}}},
					ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {},
				})
				session, err := client.Connect(t.Context(), open(t), &mcp.ClientSessionOptions{ProtocolVersion: version})
				check(t, err)
				test(t, session, version)
				check(t, session.Close())
			})
		}
	}
}

func TestClientListsAndCalls(t *testing.T) {
	eachClient(t, whoami, func(t *testing.T, s *mcp.ClientSession, version string) {
		hello := s.InitializeResult()
		if hello.ProtocolVersion != version || hello.ServerInfo.Name != "sluice" || hello.ServerInfo.Version != "1.2.3" ||
			hello.Instructions != "Call describe first." || hello.Capabilities.Tools.ListChanged {
			t.Errorf("got %+v from %+v", hello, hello.ServerInfo)
		}
		list, err := s.ListTools(t.Context(), nil)
		check(t, err)
		sample, drop := list.Tools[0], list.Tools[1]
		if sample.Name != "sample" || !sample.Annotations.ReadOnlyHint || *sample.Annotations.DestructiveHint ||
			drop.Name != "drop" || drop.Annotations.ReadOnlyHint || !*drop.Annotations.DestructiveHint {
			t.Errorf("got the tools %+v and %+v", sample, drop)
		}
		for name, refused := range map[string]bool{"sample": false, "not_listed": true} {
			result, err := s.CallTool(t.Context(), &mcp.CallToolParams{Name: name})
			check(t, err)
			if got := result.Content[0].(*mcp.TextContent).Text; got != "none model=m client=sdk/9" || result.IsError != refused {
				t.Errorf("%s: got %q, isError %t", name, got, result.IsError)
			}
		}
	})
}

func TestALongAnswerArrivesWhole(t *testing.T) {
	// Nine bytes, so that pieces end at several places in a character.
	want := strings.Repeat("\"é😀\n\\", piece*4/9)
	long := fakeService{call: func(context.Context, gateway.Request) gateway.Result { return gateway.Result{Text: []byte(want)} }}
	eachClient(t, long, func(t *testing.T, s *mcp.ClientSession, _ string) {
		result, err := s.CallTool(t.Context(), &mcp.CallToolParams{Name: "sample"})
		check(t, err)
		if got := result.Content[0].(*mcp.TextContent).Text; got != want {
			t.Errorf("got %d bytes that differ from the %d sent", len(got), len(want))
		}
	})
}

func TestClientReadsResources(t *testing.T) {
	eachClient(t, whoami, func(t *testing.T, s *mcp.ClientSession, version string) {
		notFound := int64(-32002)
		if version == modern {
			notFound = -32602
		}
		for uri, want := range map[string]struct {
			code int64
			data string
		}{"forge://port/closed": {codeRefused, "AgentPolicyDenied"}, "forge://port/none": {notFound, "NotFound"}} {
			_, err := s.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri})
			failure, ok := errors.AsType[*jsonrpc.Error](err)
			if !ok || failure.Code != want.code {
				t.Fatalf("%s: got %v, want the code %d", uri, err, want.code)
			}
			contains(t, string(failure.Data), want.data, uri)
		}
		list, err := s.ListResources(t.Context(), nil)
		check(t, err)
		read, err := s.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: list.Resources[0].URI})
		check(t, err)
		if got := read.Contents[0]; got.Text != "id: \"é\"\n" || got.MIMEType != "application/yaml" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestClientCancelsItsCall(t *testing.T) {
	service, calls := holding()
	eachClient(t, service, func(t *testing.T, s *mcp.ClientSession, _ string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		done := background(func() error {
			_, err := s.CallTool(ctx, &mcp.CallToolParams{Name: "sample"})
			return err
		})
		call := await(t, calls)
		cancel()
		await(t, call.ctx.Done())
		if err := await(t, done); !errors.Is(err, context.Canceled) {
			t.Errorf("the cancelled call gave %v", err)
		}
		_, err := s.ListTools(t.Context(), nil)
		check(t, err)
	})
}
