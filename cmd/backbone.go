package cmd

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/cmd/admin"
	"github.com/sluice/sluice/cmd/embedded"
	"github.com/sluice/sluice/cmd/internal/socket"
	"github.com/sluice/sluice/cmd/sinks"
	"github.com/sluice/sluice/gateway/relay"
	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/pace"
	"github.com/sluice/sluice/limiter/redis"
)

// backbone is where a gateway's shared state is: a state directory, or NATS and Redis.
type backbone struct {
	bus                  *bus.Bus
	ledger               *ledger.Writer
	limiter              limiter.Limiter
	secret, pseudonymKey []byte
	// recordedIn says where the records go. A replica has no archiveDir.
	recordedIn, archiveDir string
	// publicKeys verify the seals of the secrets that it knows of.
	publicKeys func() ([]ledger.PublicKey, error)
	// relay and checks are a fleet's.
	relay  *relay.Courier
	checks []admin.Check
	// collectors are further metrics for the admin address.
	collectors []prometheus.Collector
}

// fleetOptions make a gateway one replica of many.
type fleetOptions struct {
	nats     natsOptions
	redisURL string
	redisTLS tlsOptions
}

func (o *fleetOptions) flags() []cli.Flag {
	return append(o.nats.flags(), category("Fleet", append(o.redisTLS.flags("redis"),
		setting{name: "redis", usage: "the `URL` of Redis, whose password is SLUICE_REDIS_PASSWORD"}.text(&o.redisURL, ""),
	)...)...)
}

func (o *fleetOptions) inFleet() bool { return o.nats.remote.URL != "" || o.redisURL != "" }

func (o *fleetOptions) openRedis(config redis.Config) (*redis.Limiter, error) {
	var errs [3]error
	config.URL, config.Wrap = o.redisURL, socket.Wrap
	config.Password, _, errs[0] = secret("SLUICE_REDIS_PASSWORD")
	config.SentinelPassword, _, errs[1] = secret("SLUICE_REDIS_SENTINEL_PASSWORD")
	config.TLS, errs[2] = o.redisTLS.config()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	shared, err := redis.New(config)
	if err != nil {
		return nil, misusef("--redis: %w", err)
	}
	return shared, nil
}

func (s *stack) join(c *cli.Context, o *gatewayOptions, served selection) (err error) {
	if s.pseudonymKey, err = key("SLUICE_PSEUDONYM_KEY"); err != nil {
		return err
	}
	if o.inFleet() {
		return s.joinFleet(c, o, served)
	}
	config, err := o.config(s.log)
	if err != nil {
		return err
	}
	config.PseudonymKey = s.pseudonymKey
	if err := o.addTo(&config); err != nil {
		return err
	}
	node, err := embedded.Open(c.Context, config)
	if err != nil {
		return err
	}
	s.onClose(node.Close)
	s.backbone = backbone{
		bus: node.Bus(), ledger: node.Ledger(), limiter: node.Limiter(), secret: node.Secret(), pseudonymKey: node.PseudonymKey(),
		recordedIn: node.ArchiveDir(), archiveDir: node.ArchiveDir(), publicKeys: node.PublicKeys,
	}
	if f := node.Forwarder(); f != nil {
		s.collectors = append(s.collectors, sinks.Metrics(f))
	}
	return nil
}

// checkFleet refuses a replica that would keep part of its state to itself.
func (s *stack) checkFleet(o *gatewayOptions, served selection) error {
	if o.nats.remote.URL == "" || o.redisURL == "" || s.secret == nil {
		return misusef("a fleet needs --nats, --redis and SLUICE_SECRET together; with neither --nats nor --redis the gateway stands alone")
	}
	const elsewhere = "a replica keeps no records of its own: give %s to `sluice forward`"
	if o.configFile != "" || o.retentionDays != 0 {
		return misusef(elsewhere, "the file of --forward-config and the archive's retention")
	}
	if specs, err := o.specs(); err != nil || len(specs) > 0 {
		return cmp.Or(err, misusef(elsewhere, "FLUID_AUDIT_ROOT and FLUID's webhook and store variables"))
	}
	for _, e := range served.exposes {
		if s.pseudonymKey == nil && e.HasPseudonyms() {
			return misusef("%s has pseudonyms, which must be the same on every replica: set SLUICE_PSEUDONYM_KEY", e.ID)
		}
	}
	return nil
}

func (s *stack) joinFleet(c *cli.Context, o *gatewayOptions, served selection) (err error) {
	if s.secret, err = key("SLUICE_SECRET"); err != nil {
		return err
	}
	if err := s.checkFleet(o, served); err != nil {
		return err
	}
	b, err := o.nats.connect(c.Context, s.log)
	if err != nil {
		return err
	}
	s.onClose(func() error { b.Close(); return nil })
	folding, stopFolding := context.WithCancel(context.Background())
	var folder sync.WaitGroup
	folder.Go(func() { b.KeepFolding(folding) })
	s.onClose(func() error { stopFolding(); folder.Wait(); return nil })
	shared, err := o.openRedis(redis.Config{Logger: s.log, History: embedded.History(b)})
	if err != nil {
		return err
	}
	s.onClose(shared.Close)
	if err := shared.Ping(c.Context); err != nil {
		s.log.Warn("calls with a token budget are refused until Redis answers", "error", err)
	}
	relayKey, err := ledger.DeriveKey(s.secret, "relay")
	if err != nil {
		return err
	}
	if s.relay, err = relay.New(b, relayKey); err != nil {
		return err
	}
	s.bus, s.limiter, s.recordedIn = b, shared, "the stream SLUICE_AUDIT at "+o.nats.remote.URL
	s.publicKeys = func() ([]ledger.PublicKey, error) {
		public, err := ledger.PublicKeyOf(s.secret)
		return []ledger.PublicKey{public}, err
	}
	// Without Redis a replica still serves what has no budget, and so does every other.
	s.checks = []admin.Check{{Name: "nats", Run: b.Ping}, {Name: "redis", Run: shared.Ping, Optional: true}}
	return nil
}

// startWriter follows the check of a replica's secret against the control
// stream, so that one with the wrong secret leaves no seal that fails to verify.
func (s *stack) startWriter() (err error) {
	if s.ledger, err = ledger.NewWriter(ledger.WriterConfig{Log: s.bus, Secret: s.secret, Version: version(), Logger: s.log, Pace: new(pace.Pace)}); err == nil {
		s.onClose(s.ledger.Close)
	}
	return err
}
