package cmd

import (
	"errors"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/cmd/embedded"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/datatools"
	"github.com/sluice/sluice/gateway/identity"
	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/limiter"
)

// gatewayOptions are those of every command that makes calls.
type gatewayOptions struct {
	portOptions
	ruleOptions
	stateOptions
	auditOptions
	traceOptions
	as                  cli.StringSlice
	tools               datatools.Options
	rate, concurrency   int
	timeout, rateWindow time.Duration
	breaker             limiter.Breaker
}

const defaultMaxRows = 100

func timeoutFlag(to *time.Duration) cli.Flag {
	return setting{name: "query-timeout-seconds", usage: "stop a query after this long"}.seconds(to, time.Minute)
}

func (o *gatewayOptions) flags() []cli.Flag {
	as := setting{name: "as", usage: "vouch for the caller's `KEY=VALUE`; a repeated key makes a list"}
	return slices.Concat(
		o.portOptions.flags(), o.stateOptions.flags(), o.auditOptions.flags(), category("Audit", o.traceOptions.flags()...),
		category("Policy", append(o.ruleOptions.flags(),
			&cli.StringSliceFlag{Name: as.name, Usage: as.usage, EnvVars: as.variables(), Destination: &o.as},
			setting{name: "allow-sql", usage: "offer query_sql"}.toggle(&o.tools.AllowSQL),
		)...),
		category("Limits",
			setting{name: "max-sample-rows", usage: "the most rows in any answer"}.number(&o.tools.MaxRows, defaultMaxRows),
			timeoutFlag(&o.timeout),
			setting{"rate-limit", "FLUID_MCP_RATE_LIMIT", "calls by one caller in a window; 0 is no limit"}.number(&o.rate, 60),
			setting{"rate-window-seconds", "FLUID_MCP_RATE_WINDOW_SECONDS", "the length of that window"}.seconds(&o.rateWindow, time.Minute),
			setting{"max-concurrency", "FLUID_MCP_MAX_CONCURRENCY", "queries at once on one engine; 0 is no limit"}.number(&o.concurrency, 8),
			setting{"circuit-threshold", "FLUID_MCP_CIRCUIT_THRESHOLD", "outages that open an engine's breaker; 0 never does"}.number(&o.breaker.Threshold, 5),
			setting{"circuit-window-seconds", "FLUID_MCP_CIRCUIT_WINDOW_SECONDS", "how long an outage counts"}.seconds(&o.breaker.Window, time.Minute),
			setting{"circuit-cooldown-seconds", "FLUID_MCP_CIRCUIT_COOLDOWN_SECONDS", "how long a breaker stays open"}.seconds(&o.breaker.Cooldown, 30*time.Second),
		),
	)
}

// caller is the one that --as names, or nil.
func (o *gatewayOptions) caller() (*gateway.Caller, error) {
	caller, err := identity.ParseAs(o.as.Value())
	return caller, misuse(err)
}

// stack is a gateway with all that it runs on.
type stack struct {
	gateway    *gateway.Gateway
	log        *slog.Logger
	sessionKey []byte
	closers    []func() error
}

func (s *stack) onClose(closer func() error) { s.closers = append(s.closers, closer) }

func (s *stack) close() error {
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}

// open builds the stack for a contract. A server says who its callers can be,
// and gets the checks and notices of start-up; a single call passes nil.
func (p *program) open(c *cli.Context, o *gatewayOptions, path string, who *callers) (*stack, error) {
	if o.tools.MaxRows < 0 {
		return nil, misusef("--max-sample-rows must not be negative")
	} else if o.tools.MaxRows == 0 {
		o.tools.MaxRows = defaultMaxRows
	}
	served, err := o.selection(c, path)
	if err != nil {
		return nil, err
	}
	for i, expose := range served.exposes {
		if served.exposes[i], err = o.apply(expose); err != nil {
			return nil, err
		}
	}
	if who != nil && served.dir == "" {
		if err := who.check(served.exposes[0]); err != nil {
			return nil, err
		}
	}

	s := &stack{log: o.logger(c)}
	node, err := s.join(c, o)
	if err == nil {
		err = s.build(c, p, o, served, node)
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	if who != nil {
		who.announce(c.App.ErrWriter, served, s.gateway.Catalog)
		notice(c.App.ErrWriter, "every call is recorded in %s", node.ArchiveDir())
	}
	return s, nil
}

func (s *stack) join(c *cli.Context, o *gatewayOptions) (*embedded.Node, error) {
	config, err := o.config(s.log)
	if err != nil {
		return nil, err
	}
	if config.PseudonymKey, err = key("SLUICE_PSEUDONYM_KEY"); err != nil {
		return nil, err
	}
	if err := o.addTo(&config); err != nil {
		return nil, err
	}
	node, err := embedded.Open(c.Context, config)
	if err != nil {
		return nil, err
	}
	s.onClose(node.Close)
	s.sessionKey, err = ledger.DeriveKey(node.Secret(), "session-id")
	return node, err
}

func (s *stack) build(c *cli.Context, p *program, o *gatewayOptions, served selection, node *embedded.Node) error {
	tracer, flush, err := o.tracer(c.Context, s.log)
	if err != nil {
		return err
	}
	s.onClose(func() error { flush(); return nil })

	settings, err := o.settings(s.log)
	if err != nil {
		return err
	}
	settings.Concurrency = max(0, o.concurrency)
	if settings.TempDir, err = os.MkdirTemp("", "sluice-"); err != nil {
		return err
	}
	s.onClose(func() error { return os.RemoveAll(settings.TempDir) })
	catalog, err := p.catalog(served, settings, node.PseudonymKey())
	if err != nil {
		return err
	}
	s.onClose(catalog.Close)

	s.gateway, err = gateway.New(gateway.Config{
		Catalog: catalog, Tools: datatools.Tools(catalog, o.tools), Resources: datatools.Resources(catalog), Guide: datatools.Guide,
		Limiter: node.Limiter(), Rate: limiter.Rate{Limit: int64(o.rate), Window: o.rateWindow}, Breaker: o.breaker, Timeout: o.timeout,
		Ledger: node.Ledger(), AuditValues: o.auditValues, RulesFromFlags: o.replacesContract(), RunID: runID(o.runID), Version: version(),
		Log: s.log, Tracer: tracer,
	})
	if err != nil {
		return err
	}
	s.onClose(func() error { s.gateway.Close(); return nil })
	return nil
}
