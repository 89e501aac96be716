// Package gateway is the pipeline that every tool call and resource read goes
// through. Tools, transports and identity are packages below it.
package gateway

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/limiter"
)

// Ledger is where calls are recorded. Each method returns once its record is durable.
type Ledger interface {
	Access(ctx context.Context, record *ledger.Access) error
	// Policy keeps a resolved policy, once per digest.
	Policy(ctx context.Context, digest string, document json.RawMessage) error
	// Withheld notes that a call which was recorded as allowed got no answer.
	Withheld(ctx context.Context, requestID, reason string) error
}

// Config is what a Gateway is made of. Quotas, Tracer and Observe may be left out.
type Config struct {
	Catalog   *Catalog
	Tools     []Tool
	Resources []Resource
	// Guide is the server's instructions to an agent.
	Guide string

	Limiter limiter.Limiter
	// Rate and Breaker have no key: the pipeline gives them one for each caller
	// and each connection. A zero Limit or Threshold turns one off.
	Rate    limiter.Rate
	Breaker limiter.Breaker
	Quotas  quota.Rules
	// Timeout bounds a call's wait for its engine, and then its run.
	Timeout time.Duration

	Ledger Ledger
	// AuditValues keeps the values of filters in the record.
	AuditValues bool
	// RulesFromFlags is true when the command line replaced a contract's lists.
	RulesFromFlags bool
	RunID, Version string

	Log     *slog.Logger
	Tracer  trace.Tracer
	Observe func(Observation)
}

// Gateway is a Service.
type Gateway struct {
	Config
	registry registry
	floods   *folder
}

// New makes a Gateway. It closes nothing that it is handed.
func New(config Config) (*Gateway, error) {
	registry, err := newRegistry(config.Tools, config.Resources, config.Catalog.offers)
	if err != nil {
		return nil, err
	}
	g := &Gateway{Config: config, registry: registry}
	g.floods = newFolder(func(record *ledger.Access) { g.recordOrLog(context.Background(), record) })
	return g, nil
}

// Close records the refusals that are still being counted. Call it once the
// transports have stopped, and before the ledger closes.
func (g *Gateway) Close() { g.floods.close() }

// Tools implements Service.
func (g *Gateway) Tools() []ToolInfo { return g.registry.offeredTools }

// Resources implements Service.
func (g *Gateway) Resources() []ResourceInfo { return g.registry.offeredResources }

// Instructions implements Service.
func (g *Gateway) Instructions() string { return g.Guide }

// CallTool implements Service.
func (g *Gateway) CallTool(ctx context.Context, req Request) Result {
	tool := g.registry.tools[req.Name]
	if tool == nil {
		name := clip(req.Name)
		tool = &Tool{ToolInfo: ToolInfo{Name: name}, Plan: func(*Call, json.RawMessage) (Plan, error) {
			return Plan{}, unknownTool(name, g.registry.offeredNames)
		}}
	}
	return g.serve(ctx, tool.Name, tool, req)
}

// readResource is what a read is recorded as.
const readResource = "resources/read"

// ReadResource implements Service.
func (g *Gateway) ReadResource(ctx context.Context, req Request) Result {
	resource := g.registry.resources[req.Name]
	tool := &Tool{Plan: func(call *Call, _ json.RawMessage) (Plan, error) {
		read := &resourceArguments{}
		read.uri.Set(clip(req.Name))
		if resource == nil {
			return Plan{Arguments: read}, Refuse(ResourceNotFound, "This server has no such resource.", "Use a URI from resources/list.")
		}
		plan := resource.Plan(call)
		plan.Arguments = read
		return plan, nil
	}}
	if resource != nil {
		tool.Name = resource.Tool
	}
	return g.serve(ctx, readResource, tool, req)
}
