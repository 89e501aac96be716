package gateway

import (
	"cmp"
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/ledger"
)

// remoteParent continues the trace that came with a call, if a valid one did.
func remoteParent(ctx context.Context, origin Origin) context.Context {
	if origin.TraceParent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": origin.TraceParent})
}

func traceIDOf(ctx context.Context) string {
	if span := trace.SpanContextFromContext(ctx); span.HasTraceID() {
		return span.TraceID().String()
	}
	return ""
}

// startSpan returns no span when tracing is off.
func (c *Call) startSpan(ctx context.Context) (context.Context, trace.Span) {
	if c.gateway.Tracer == nil && c.request.Origin.TraceParent == "" {
		return ctx, nil
	}
	ctx = remoteParent(ctx, c.request.Origin)
	var span trace.Span
	if tracer := c.gateway.Tracer; tracer != nil {
		ctx, span = tracer.Start(ctx, "fluid.mcp.call_tool", trace.WithSpanKind(trace.SpanKindServer))
	}
	c.traceID = traceIDOf(ctx)
	return ctx, span
}

// stage begins a span for one step of a call. Its end says that the step failed, never why.
func (c *Call) stage(ctx context.Context, name string) (end func(error)) {
	if c.gateway.Tracer == nil {
		return func(error) {}
	}
	_, span := c.gateway.Tracer.Start(ctx, name)
	return func(err error) {
		if err != nil {
			span.SetStatus(codes.Error, "")
		}
		span.End()
	}
}

// endSpan gives the span names, counts and the outcome, never an argument or a message.
func (c *Call) endSpan(span trace.Span, record *ledger.Access, refusal *Refusal) {
	if span == nil {
		return
	}
	decision, reason, tokens := record.Decision, record.Reason, record.Tokens
	if refusal != nil {
		span.SetStatus(codes.Error, string(refusal.Code))
		if decision == ledger.Allow { // withheld after it was recorded
			decision, reason, tokens = ledger.Deny, string(refusal.Code), 0
		}
	}
	span.SetAttributes(
		attribute.String("fluid.run_id", record.RunID),
		attribute.String("fluid.tool", c.knownName()),
		attribute.String("fluid.expose_id", record.ExposeID),
		attribute.String("fluid.model_id", cmp.Or(record.ModelID, "<unbound>")),
		attribute.String("fluid.use_case", cmp.Or(record.UseCase, "<unset>")),
		attribute.String("fluid.policy_source", record.PolicySource),
		attribute.String("fluid.decision", string(decision)),
		attribute.String("fluid.reason", reason),
		attribute.String("sluice.request_id", record.RequestID),
		attribute.Int64("sluice.tokens", tokens),
	)
	span.End()
}
