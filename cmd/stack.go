package cmd

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/cmd/admin"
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
	limitOptions
	stateOptions
	fleetOptions
	auditOptions
	traceOptions
	embeddingOptions
	as       cli.StringSlice
	allowSQL bool
	// publishedEnv names the variables that a published binding may read.
	publishedEnv []string
	// These are set by a server alone.
	adminAddress string
	waitSlice    time.Duration
}

func (o *gatewayOptions) flags() []cli.Flag {
	as := setting{name: "as", usage: "vouch for the caller's `KEY=VALUE`; a repeated key makes a list"}
	return slices.Concat(
		o.portOptions.flags(), o.limitOptions.flags(), o.stateOptions.flags(), o.fleetOptions.flags(),
		o.embeddingOptions.flags(), o.auditOptions.flags(), category("Audit", o.traceOptions.flags()...),
		category("Policy", append(o.ruleOptions.flags(),
			&cli.StringSliceFlag{Name: as.name, Usage: as.usage, EnvVars: as.variables(), Destination: &o.as},
			setting{name: "allow-sql", usage: "offer query_sql"}.toggle(&o.allowSQL),
			setting{name: "published-env", usage: "a `LIST` of the variables that a published contract's binding may read"}.list(&o.publishedEnv),
		)...),
	)
}

// caller is the one that --as names, or nil.
func (o *gatewayOptions) caller() (*gateway.Caller, error) {
	caller, err := identity.ParseAs(o.as.Value())
	return caller, misuse(err)
}

// stack is a gateway with all that it runs on.
type stack struct {
	backbone
	following
	gateway *gateway.Gateway
	// who is nil for a single call.
	who *callers
	// admin is nil without --admin-addr.
	admin   *admin.Server
	log     *slog.Logger
	closers []func() error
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
	served, err := o.selection(c, path)
	if err != nil {
		return nil, err
	}
	if err := o.checkTools(); err != nil {
		return nil, err
	}
	if who != nil && served.files.Dir == "" {
		if err := who.check(served.exposes[0]); err != nil {
			return nil, err
		}
	}

	s := &stack{log: o.logger(c), who: who}
	if err := s.build(c, p, o, served); err != nil {
		return nil, errors.Join(err, s.close())
	}
	if who != nil {
		notice(c.App.ErrWriter, "every call is recorded in %s", s.recordedIn)
	}
	return s, nil
}

func (s *stack) build(c *cli.Context, p *program, o *gatewayOptions, served selection) error {
	quotas, err := o.quotas(c.App.ErrWriter, served)
	if err != nil {
		return err
	}
	finder, err := o.finder(s.log)
	if err != nil {
		return err
	}
	s.onClose(func() error { finder.Close(); return nil })
	if err := s.join(c, o, served); err != nil {
		return err
	}
	if err := s.follow(c, o, served); err != nil {
		return err
	}
	if o.inFleet() {
		if err := s.startWriter(); err != nil {
			return err
		}
	}
	var observe func(gateway.Observation)
	if o.adminAddress != "" {
		if s.admin, err = startAdmin(c, o.adminAddress, s.checks...); err != nil {
			return err
		}
		s.onClose(s.admin.Close)
		s.admin.Metrics.MustRegister(s.collectors...)
		observe = s.admin.ObserveCalls()
	}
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
	temp, err := newScratch()
	if err != nil {
		return err
	}
	s.onClose(temp.close)
	settings.TempDir = temp.path
	connections, err := p.connections(settings, s.pseudonymKey)
	if err != nil {
		return err
	}
	s.onClose(connections.Close)
	jobKey, err := ledger.DeriveKey(s.secret, "job-handle")
	if err != nil {
		return err
	}

	s.gateway, err = gateway.New(gateway.Config{
		Surface:      datatools.Options{MaxRows: o.maxRows, AllowSQL: o.allowSQL, Finder: finder}.Surface,
		AllowedTools: o.allowedTools(), DeniedTools: o.DeniedTools, Control: s.control,
		WaitSlice: o.waitSlice, JobKey: jobKey, Relay: s.relay,
		Limiter: s.limiter, Rate: limiter.Rate{Limit: int64(o.rate), Window: o.rateWindow}, Quotas: quotas, Breaker: o.breaker, Timeout: o.timeout,
		Ledger: s.ledger, AuditValues: o.auditValues, RulesFromFlags: o.replacesContract(), RunID: runID(o.runID), Version: version(),
		Log: s.log, Tracer: tracer, Observe: observe,
	}, served.catalog(connections, nil))
	if err != nil {
		return err
	}
	s.onClose(func() error { s.gateway.Close(); return nil })
	return s.serveLive(c, served, connections)
}
