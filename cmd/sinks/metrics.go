package sinks

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/forwarder"
)

func describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("sluice_sink_"+name, help, []string{"sink"}, nil)
}

var (
	lagMessages = describe("lag_messages", "Messages of the audit stream that the sink lacks.")
	lagSeconds  = describe("lag_seconds", "The age of the oldest record that the sink lacks.")
	active      = describe("active", "Whether this process is the one that delivers to the sink.")
	delivered   = describe("delivered_records_total", "Records that this process has delivered.")
	failed      = describe("failed_attempts_total", "Attempts to deliver that failed and were made again.")
	dead        = describe("dead_letters_total", "Records that the sink rejected.")
)

// Metrics reports how a forwarder's sinks fare at the time of each scrape.
func Metrics(f *forwarder.Forwarder) prometheus.Collector { return collector{f} }

type collector struct{ *forwarder.Forwarder }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{lagMessages, lagSeconds, active, delivered, failed, dead} {
		out <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, s := range c.Status(ctx) {
		report := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64) {
			out <- prometheus.MustNewConstMetric(desc, kind, value, s.Name)
		}
		if s.Lag != nil {
			report(lagMessages, prometheus.GaugeValue, float64(s.Lag.Messages))
			report(lagSeconds, prometheus.GaugeValue, s.Lag.Age.Seconds())
		}
		isActive := 0.0
		if s.Active {
			isActive = 1
		}
		report(active, prometheus.GaugeValue, isActive)
		report(delivered, prometheus.CounterValue, float64(s.Delivered))
		report(failed, prometheus.CounterValue, float64(s.Failed))
		report(dead, prometheus.CounterValue, float64(s.Dead))
	}
}
