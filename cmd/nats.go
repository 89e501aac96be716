package cmd

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/cmd/internal/socket"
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
	remote.Wrap = socket.Wrap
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
