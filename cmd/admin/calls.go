package admin

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/gateway"
)

// ObserveCalls returns a gateway's observer, which counts its calls. No label
// holds anything that a caller chose, so callers cannot grow the number of series.
func (s *Server) ObserveCalls() func(gateway.Observation) {
	calls := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_calls_total", Help: "Calls, by tool and by outcome: ok, or the error's name.",
	}, []string{"tool", "outcome"})
	tokens := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_tokens_total", Help: "Tokens delivered.",
	}, []string{"tool"})
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "sluice_call_duration_seconds", Help: "How long calls took, their recording included.",
		Buckets: prometheus.ExponentialBuckets(0.001, 3, 11),
	}, []string{"tool"})
	s.Metrics.MustRegister(calls, tokens, durations)
	return func(o gateway.Observation) {
		calls.WithLabelValues(o.Tool, cmp.Or(string(o.Refused), "ok")).Inc()
		tokens.WithLabelValues(o.Tool).Add(float64(o.Tokens))
		durations.WithLabelValues(o.Tool).Observe(o.Duration.Seconds())
	}
}
