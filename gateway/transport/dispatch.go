// Package transport speaks MCP for a gateway.Service, over stdio, Streamable
// HTTP and HTTP+SSE.
//
// Every transport hands each message to one dispatcher. It answers tools/call
// and resources/read itself, so that every one reaches the Service with its
// bytes intact and an answer is escaped only once. The handshakes, the lists and
// the rest of the protocol are mcp-go's, which is given no session to keep.
package transport

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sluice/sluice/gateway"
)

const (
	serverName = "sluice"
	// codeRefused is the error for a resource that exists but is refused. It
	// lies outside the range that JSON-RPC and MCP reserve.
	codeRefused = -31000
)

var errInternal = &rpcError{code: mcp.INTERNAL_ERROR, message: "internal error: try again, and tell the gateway's operator if it persists"}

type dispatcher struct {
	service  gateway.Service
	protocol *server.MCPServer
	log      *slog.Logger
	// modernFields are what every result of 2026-07-28 carries.
	modernFields string
	// serverMeta is the part of them that an input request has too.
	serverMeta string
	questions  questions
}

func newDispatcher(service gateway.Service, version string, log *slog.Logger) *dispatcher {
	// The lists are filled in by hooks, because mcp-go sorts what is registered with it.
	hooks := &server.Hooks{}
	hooks.AddAfterListTools(func(ctx context.Context, _ any, _ *mcp.ListToolsRequest, result *mcp.ListToolsResult) {
		result.Tools = listTools(serviceOf(ctx).Tools())
	})
	hooks.AddAfterListResources(func(ctx context.Context, _ any, _ *mcp.ListResourcesRequest, result *mcp.ListResourcesResult) {
		result.Resources = listResources(serviceOf(ctx).Resources())
	})
	hooks.AddAfterInitialize(func(ctx context.Context, _ any, _ *mcp.InitializeRequest, result *mcp.InitializeResult) {
		result.Instructions = serviceOf(ctx).Instructions()
	})
	hooks.AddAfterDiscover(func(ctx context.Context, _ any, _ *mcp.DiscoverRequest, result *mcp.DiscoverResult) {
		result.Instructions = serviceOf(ctx).Instructions()
	})
	serverMeta := fmt.Sprintf(`,"_meta":{%q:{"name":%q,"version":%s}}`, mcp.MetaKeyServerInfo, serverName, appendString(nil, version))
	return &dispatcher{
		service: service,
		log:     cmp.Or(log, slog.Default()),
		protocol: server.NewMCPServer(serverName, version,
			server.WithToolCapabilities(false),
			server.WithResourceCapabilities(false, false),
			// Clients that ask for prompts regardless get an empty list, not an error.
			server.WithPromptCapabilities(false),
			server.WithHooks(hooks)),
		modernFields: `,"resultType":"complete"` + serverMeta,
		serverMeta:   serverMeta,
	}
}

// serviceKey finds, in the context that mcp-go hands its hooks, the service that a message was sent to.
type serviceKey struct{}

func serviceOf(ctx context.Context) gateway.Service { return ctx.Value(serviceKey{}).(gateway.Service) }

func listTools(infos []gateway.ToolInfo) []mcp.Tool {
	tools := make([]mcp.Tool, len(infos))
	for i, info := range infos {
		tools[i] = mcp.NewToolWithRawSchema(info.Name, info.Description, info.InputSchema)
		tools[i].Annotations = mcp.ToolAnnotation{ReadOnlyHint: &info.ReadOnly, DestructiveHint: &info.Destructive, OpenWorldHint: new(false)}
	}
	return tools
}

func listResources(infos []gateway.ResourceInfo) []mcp.Resource {
	resources := make([]mcp.Resource, len(infos))
	for i, info := range infos {
		resources[i] = mcp.Resource{URI: info.URI, Name: info.Name, Description: info.Description, MIMEType: info.MIMEType}
	}
	return resources
}

// answer replies to a request. The origin's client and trace come from the message where it has them.
func (d *dispatcher) answer(ctx context.Context, m *message, from peer, origin gateway.Origin) (r *reply) {
	defer func() {
		if p := recover(); p != nil {
			// The value may quote data, so the log gets only its type.
			d.log.Error("panic while answering a request", "type", fmt.Sprintf("%T", p), "stack", string(debug.Stack()))
			r = errInternal.reply(m.id)
		}
	}()
	if !m.isCall() {
		return d.delegate(ctx, m)
	}
	origin.Client = from.client
	origin.TraceParent = cmp.Or(validTraceParent(m.traceParent), origin.TraceParent)
	req := gateway.Request{Caller: from.caller, Origin: origin, Name: m.name}
	if m.method == mcp.MethodResourcesRead {
		return d.resourceReply(m, m.service.ReadResource(ctx, req))
	}
	m.asker.questions, m.asker.can = &d.questions, from.can
	req.Arguments, req.Client = json.RawMessage(m.arguments), m
	if m.progressToken != nil && m.notify != nil {
		req.Progress = func(progress float64, message string) { m.notify(progressNotice(m.progressToken, progress, message)) }
	}
	return d.toolReply(m, m.service.CallTool(ctx, req))
}

func progressNotice(token jsontext.Value, progress float64, message string) *reply {
	r := emptyReply()
	r.bytes = fmt.Appendf(r.bytes, `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%.3f,"message":%s}}`+"\n",
		token, progress, appendString(nil, message))
	return r
}

func (d *dispatcher) toolReply(m *message, result gateway.Result) *reply {
	if result.Input != nil {
		return d.inputReply(m, result.Input)
	}
	r := startReply(m.id)
	r.add(`,"result":{"content":[{"type":"text","text":`)
	r.addText(result.Text)
	r.add("}]")
	if result.IsError {
		r.add(`,"isError":true`)
	} else {
		r.add(`,"isError":false`) // some clients take its absence for a fault
	}
	if m.modern() {
		r.add(d.modernFields)
	}
	r.add("}}\n")
	return r
}

func (d *dispatcher) resourceReply(m *message, result gateway.Result) *reply {
	if result.IsError || result.NotFound {
		return resourceError(m, result).reply(m.id)
	}
	mimeType := "text/plain"
	for _, info := range m.service.Resources() {
		if info.URI == m.name {
			mimeType = cmp.Or(info.MIMEType, mimeType)
			break
		}
	}
	r := startReply(m.id)
	r.add(`,"result":{"contents":[{"uri":`)
	r.bytes = appendString(r.bytes, m.name)
	r.add(`,"mimeType":`)
	r.bytes = appendString(r.bytes, mimeType)
	r.add(`,"text":`)
	r.addText(result.Text)
	r.add("}]")
	if m.modern() {
		// What a resource shows depends on the caller, and every read is recorded.
		r.add(`,"ttlMs":0,"cacheScope":"private"`)
		r.add(d.modernFields)
	}
	r.add("}}\n")
	return r
}

// resourceError turns a refusal into an error, since a read has no isError. Its
// data is the refusal's object, with the URI that MCP asks for.
func resourceError(m *message, result gateway.Result) *rpcError {
	var refusal map[string]jsontext.Value
	if json.Unmarshal(result.Text, &refusal) != nil || refusal == nil {
		return errInternal
	}
	refusal["uri"] = appendString(nil, m.name)
	data, err := json.Marshal(refusal)
	if err != nil {
		return errInternal
	}
	failure := &rpcError{code: codeRefused, message: cmp.Or(text(refusal["message"]), "the read was refused"), data: data}
	switch {
	case result.NotFound && m.modern():
		failure.code = mcp.INVALID_PARAMS
	case result.NotFound:
		failure.code = mcp.RESOURCE_NOT_FOUND
	}
	return failure
}

// delegate lets mcp-go answer. It is given requests only: it would apply a
// notifications/cancelled to any caller's request of that id.
func (d *dispatcher) delegate(ctx context.Context, m *message) *reply {
	if m.method == mcp.MethodSubscriptionsListen {
		return (&rpcError{code: mcp.METHOD_NOT_FOUND, message: "this server announces no changes, so there is nothing to subscribe to"}).reply(m.id)
	}
	switch response := d.protocol.HandleMessage(context.WithValue(ctx, serviceKey{}, m.service), m.raw).(type) {
	case mcp.JSONRPCResponse:
		result, err := json.Marshal(response.Result)
		if err != nil {
			d.log.Error("cannot encode a result", "method", m.method, "error", err)
			return errInternal.reply(m.id)
		}
		r := startReply(m.id)
		r.add(`,"result":`)
		r.bytes = append(r.bytes, result...)
		r.add("}\n")
		return r
	case mcp.JSONRPCError:
		return (&rpcError{code: response.Error.Code, message: response.Error.Message}).reply(m.id)
	default:
		return (&rpcError{code: mcp.INVALID_REQUEST, message: "a message cannot be both a request and a response"}).reply(m.id)
	}
}
