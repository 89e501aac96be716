package cmd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/ledger/bus"
)

// natsOptions say how to reach a fleet's NATS.
type natsOptions struct {
	remote    bus.Remote
	tls       tlsOptions
	copies    int
	streamMiB int
	wait      time.Duration
}

func (o *natsOptions) flags() []cli.Flag {
	return category("Fleet", append(o.tls.flags("nats"),
		setting{name: "nats", usage: "the `URL` of NATS, or several separated by commas"}.text(&o.remote.URL, ""),
		setting{name: "nats-user", usage: "the `USER` whose password is SLUICE_NATS_PASSWORD"}.text(&o.remote.User, ""),
		setting{name: "nats-creds", usage: "a credentials `FILE`, in place of a user or SLUICE_NATS_TOKEN"}.text(&o.remote.CredentialsFile, ""),
		setting{name: "nats-copies", usage: "copies of a new stream; 0 means 3 on a cluster and otherwise 1"}.number(&o.copies, 0),
		setting{name: "nats-stream-mb", usage: "the size at which a new audit stream is full"}.number(&o.streamMiB, 1024),
		setting{name: "nats-wait-seconds", usage: "how long to wait for NATS at start-up"}.seconds(&o.wait, 30*time.Second),
	)...)
}

// connect keeps trying for a while, since a fleet's parts start in any order.
func (o *natsOptions) connect(ctx context.Context, log *slog.Logger) (*bus.Bus, error) {
	if strings.Contains(o.remote.URL, "@") {
		return nil, misusef("--nats must hold no credentials, which other users could read: use --nats-user with SLUICE_NATS_PASSWORD, or SLUICE_NATS_TOKEN")
	}
	if o.copies < 0 || o.copies > 5 || o.streamMiB < 2 {
		return nil, misusef("--nats-copies must be from 0 to 5, and --nats-stream-mb at least 2, since one batch can take 1")
	}
	remote := o.remote
	var errs [3]error
	remote.Password, _, errs[0] = secret("SLUICE_NATS_PASSWORD")
	remote.Token, _, errs[1] = secret("SLUICE_NATS_TOKEN")
	remote.TLS, errs[2] = o.tls.config()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	deadline := time.Now().Add(o.wait)
	for attempt := 0; ; attempt++ {
		b, err := bus.ConnectRemote(ctx, remote, bus.Config{Replicas: o.copies, MaxBytes: int64(o.streamMiB) << 20})
		if err == nil || time.Now().After(deadline) {
			return b, err
		}
		if attempt == 0 {
			log.Warn("waiting for NATS", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// tlsOptions name the files for a TLS connection to a server.
type tlsOptions struct{ server, authority, certificate, key string }

func (o *tlsOptions) flags(server string) []cli.Flag {
	o.server = server
	return []cli.Flag{
		setting{name: server + "-ca", usage: "a `FILE` of the authorities that may sign its certificate"}.text(&o.authority, ""),
		setting{name: server + "-cert", usage: "a client certificate's `FILE`"}.text(&o.certificate, ""),
		setting{name: server + "-key", usage: "the `FILE` of that certificate's key"}.text(&o.key, ""),
	}
}

// config is nil when no file is named.
func (o *tlsOptions) config() (*tls.Config, error) {
	if o.authority+o.certificate+o.key == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if o.authority != "" {
		content, err := os.ReadFile(o.authority)
		if err != nil {
			return nil, misusef("--%s-ca: %w", o.server, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(content) {
			return nil, misusef("--%s-ca: %s holds no certificate in PEM form", o.server, o.authority)
		}
	}
	if o.certificate+o.key != "" {
		pair, err := tls.LoadX509KeyPair(o.certificate, o.key)
		if err != nil {
			return nil, misusef("--%[1]s-cert and --%[1]s-key: %[2]w", o.server, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
