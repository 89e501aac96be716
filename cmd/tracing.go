package cmd

import (
	"context"
	"log/slog"
	"net/url"
	"time"

	"github.com/urfave/cli/v2"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

type traceOptions struct{ endpoint, service string }

var otlpEndpoint = setting{"otlp-endpoint", "OTEL_EXPORTER_OTLP_ENDPOINT", "send a span for each call to this OTLP/HTTP `URL`"}

func (o *traceOptions) flags() []cli.Flag {
	return []cli.Flag{
		otlpEndpoint.text(&o.endpoint, ""),
		setting{"service-name", "OTEL_SERVICE_NAME", "the service `NAME` on spans"}.text(&o.service, "fluid"),
	}
}

// tracer is nil when no endpoint is set. The names are FLUID's, so that its dashboards go on working.
func (o *traceOptions) tracer(ctx context.Context, log *slog.Logger) (tracer trace.Tracer, flush func(), err error) {
	if o.endpoint == "" {
		return nil, func() {}, nil
	}
	endpoint, err := url.Parse(o.endpoint)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, nil, misusef("%s must be an http or https URL", otlpEndpoint.label())
	}
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(endpoint.JoinPath("/v1/traces").String()))
	if err != nil {
		return nil, nil, misuse(err)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("cannot export spans", "error", err) }))
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(resource.NewSchemaless(
		attribute.String("service.name", o.service),
		attribute.String("service.namespace", "fluid-build"),
		attribute.String("service.version", version()),
	)))
	return provider.Tracer("fluid_build"), func() {
		// A collector that is down may lose spans, but not delay the exit for long.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}, nil
}
