package cmd

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/url"
	"regexp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/urfave/cli/v2"
	bridge "go.opentelemetry.io/contrib/bridges/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// telemetryOptions say what is sent to an OpenTelemetry collector.
type telemetryOptions struct {
	endpoint, service string
	otlpMetrics       bool
}

var otlpEndpoint = setting{"otlp-endpoint", "OTEL_EXPORTER_OTLP_ENDPOINT", "send each call's spans to this OTLP/HTTP `URL`"}

func (o *telemetryOptions) flags() []cli.Flag {
	return category("Telemetry",
		otlpEndpoint.text(&o.endpoint, ""),
		setting{name: "otlp-metrics", usage: "send the metrics there too, once a minute"}.toggle(&o.otlpMetrics),
		setting{"service-name", "OTEL_SERVICE_NAME", "the service `NAME` on both"}.text(&o.service, "fluid"),
	)
}

// secretsOfExport matches what follows a URL's host, where some collectors take a key, and the collector's answer, which may repeat it.
var secretsOfExport = regexp.MustCompile(`(?s)(https?://[^/\s"]+)/[^\s"]*|\(?body: .*`)

// collector returns the URL for a signal.
func (o *telemetryOptions) collector(log *slog.Logger, signal string) (string, error) {
	endpoint, err := url.Parse(o.endpoint)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return "", misusef("%s must be an http or https URL, to send %s to", otlpEndpoint.label(), signal)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		log.Warn("cannot export telemetry", "error", secretsOfExport.ReplaceAllString(err.Error(), "$1"))
	}))
	return endpoint.JoinPath("v1", signal).String(), nil
}

// resource has FLUID's names, so that its dashboards go on working.
func (o *telemetryOptions) resource(more ...attribute.KeyValue) *resource.Resource {
	return resource.NewSchemaless(append(more,
		attribute.String("service.name", o.service), attribute.String("service.namespace", "fluid-build"), attribute.String("service.version", version()))...)
}

// flushing lets a collector that is down lose what is left, but not delay the exit for long.
func flushing(ctx context.Context, shutdown func(context.Context) error) func() {
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if err := shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}
}

// tracer is nil when no endpoint is set.
func (o *telemetryOptions) tracer(ctx context.Context, log *slog.Logger) (tracer trace.Tracer, flush func(), err error) {
	if o.endpoint == "" {
		return nil, func() {}, nil
	}
	address, err := o.collector(log, "traces")
	if err != nil {
		return nil, nil, err
	}
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(address))
	if err != nil {
		return nil, nil, misuse(err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(o.resource()))
	return provider.Tracer("fluid_build"), flushing(ctx, provider.Shutdown), nil
}

// exportMetrics sends the series that /metrics has, so that each is defined once.
func (o *telemetryOptions) exportMetrics(ctx context.Context, log *slog.Logger, metrics *prometheus.Registry) (flush func(), err error) {
	if !o.otlpMetrics {
		return func() {}, nil
	}
	address, err := o.collector(log, "metrics")
	if err != nil {
		return nil, err
	}
	exporter, err := otlpmetrichttp.New(ctx, otlpmetrichttp.WithEndpointURL(address))
	if err != nil {
		return nil, misuse(err)
	}
	reader := sdkmetric.NewPeriodicReader(exporter, sdkmetric.WithProducer(bridge.NewMetricProducer(bridge.WithGatherer(metrics))))
	// Without an id of its own, each replica's counts would overwrite the others'.
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader), sdkmetric.WithResource(o.resource(attribute.String("service.instance.id", rand.Text()))))
	return flushing(ctx, provider.Shutdown), nil
}
