// Package admin serves what operators and orchestrators watch: health, readiness
// and Prometheus metrics. It shows counts and names, never data.
package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// checkTimeout is below the second that orchestrators give a probe.
const checkTimeout = 800 * time.Millisecond

// Check is something that a process depends on.
type Check struct {
	Name string
	Run  func(context.Context) error
	// Optional is true when the process is of some use without it.
	Optional bool
}

// Server is a running admin endpoint.
type Server struct {
	// Metrics is where the process's own collectors are registered.
	Metrics *prometheus.Registry
	Address net.Addr

	checks   []Check
	draining atomic.Bool
	http     *http.Server
	serving  sync.WaitGroup
}

// Start listens at once.
func Start(address string, checks ...Check) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{Metrics: prometheus.NewRegistry(), Address: listener.Addr(), checks: checks}
	s.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for _, check := range checks {
		s.Metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "sluice_dependency_up", Help: "Whether something that the process depends on answers.",
			ConstLabels: prometheus.Labels{"name": check.Name},
		}, func() float64 {
			if run(context.Background(), check) != nil {
				return 0
			}
			return 1
		}))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.serveReadiness)
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{}))
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	s.serving.Go(func() { _ = s.http.Serve(listener) }) // it returns only once it is closed
	return s, nil
}

func run(ctx context.Context, check Check) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return check.Run(ctx)
}

// serveReadiness leaves the causes to the log, since this address has no authentication.
func (s *Server) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if s.draining.Load() {
		http.Error(w, "draining", http.StatusServiceUnavailable)
		return
	}
	errs := make([]error, len(s.checks))
	var running sync.WaitGroup
	for i, check := range s.checks {
		running.Go(func() { errs[i] = run(r.Context(), check) })
	}
	running.Wait()
	status, report := http.StatusOK, ""
	for i, check := range s.checks {
		state := "ok"
		if errs[i] != nil {
			if state = "down"; !check.Optional {
				status = http.StatusServiceUnavailable
			}
		}
		report += check.Name + ": " + state + "\n"
	}
	w.WriteHeader(status)
	fmt.Fprint(w, report)
}

// Drain makes /readyz fail from now on, so that load balancers look elsewhere.
func (s *Server) Drain() { s.draining.Store(true) }

// Close stops the server.
func (s *Server) Close() error {
	err := s.http.Close()
	s.serving.Wait()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
