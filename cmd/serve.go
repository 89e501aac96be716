package cmd

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/gateway/identity"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/ledger"
)

type serveOptions struct {
	gatewayOptions
	transport      string
	port           int
	auth           identity.Config
	allowedOrigins []string
	drain, linger  time.Duration
}

func (o *serveOptions) flags() []cli.Flag {
	return slices.Concat(o.gatewayOptions.flags(), category("Transport",
		setting{name: "transport", usage: "stdio, or http for Streamable HTTP at /mcp and HTTP+SSE at /sse"}.text(&o.transport, "stdio"),
		setting{name: "host", usage: "the `ADDRESS` to listen on"}.text(&o.auth.Host, "127.0.0.1"),
		setting{name: "port", usage: "the port to listen on; 0 picks a free one"}.number(&o.port, 8765),
		setting{name: "public-url", usage: "the `URL` at which clients reach this gateway"}.text(&o.auth.PublicURL, ""),
		setting{name: "allowed-origins", usage: "a `LIST` of the web origins that may call, besides loopback"}.list(&o.allowedOrigins),
		setting{name: "drain-seconds", usage: "how long calls in flight may go on after SIGTERM"}.seconds(&o.drain, 5*time.Second),
		setting{name: "linger-seconds", usage: "how long a fleet's replica takes new calls after SIGTERM, while /readyz fails"}.seconds(&o.linger, 3*time.Second),
		waitSliceFlag(&o.waitSlice),
		adminFlag(&o.adminAddress),
	), category("Authentication, over HTTP",
		setting{"auth-mode", "FLUID_MCP_AUTH_MODE", "none, jwt, or shared-token with FLUID_MCP_AUTH_TOKEN"}.text(&o.auth.Mode, ""),
		setting{"jwt-issuer", "FLUID_MCP_JWT_ISSUER", "the issuer that tokens must name"}.text(&o.auth.Issuer, ""),
		setting{"jwt-audience", "FLUID_MCP_JWT_AUDIENCE", "the audience that tokens must name"}.text(&o.auth.Audience, ""),
		setting{"jwt-jwks-url", "FLUID_MCP_JWT_JWKS_URL", "the `URL` of the issuer's keys"}.text(&o.auth.JWKSURL, ""),
		setting{"jwt-algorithms", "FLUID_MCP_JWT_ALGORITHMS", "a `LIST` of algorithms (default: RS256,ES256,EdDSA)"}.text(&o.auth.Algorithms, ""),
		setting{"jwt-claim-mapping", "FLUID_MCP_JWT_CLAIM_MAPPING", "a `LIST` of claim=attribute"}.text(&o.auth.ClaimMapping, ""),
		setting{"trusted-proxies", "FLUID_MCP_TRUSTED_PROXIES", "a `LIST` of the addresses and ranges whose headers are believed"}.text(&o.auth.TrustedProxies, ""),
		setting{name: "audit-claims", usage: "a `LIST` of claims to copy into each record"}.text(&o.auth.AuditClaims, ""),
	))
}

// waitSliceFlag takes seconds, or a duration such as 500ms.
func waitSliceFlag(to *time.Duration) cli.Flag {
	*to = 20 * time.Second
	slice := setting{name: "wait-slice", usage: "in a catalog, answer \"pending\" after a call has run so many `SECONDS`; 0 never does"}
	flag := slice.text(nil, "20")
	flag.Action = func(_ *cli.Context, text string) (err error) {
		if *to, err = time.ParseDuration(text); err != nil {
			*to, err = time.ParseDuration(text + "s")
		}
		if err != nil || *to < 0 {
			return misusef("%s must be a number of seconds", slice.label())
		}
		return nil
	}
	return flag
}

func (p *program) serveCommand() *cli.Command {
	var o serveOptions
	return &cli.Command{
		Name:        "serve",
		Usage:       "serve a contract, or every contract below a directory, to MCP clients",
		ArgsUsage:   "PATH",
		Description: "Example: sluice serve orders.fluid.yaml --as tenant_id=north",
		Flags:       o.flags(),
		Action: func(c *cli.Context) error {
			args, err := positional(c, 1, 1)
			if err != nil {
				return err
			}
			switch o.transport {
			case "stdio":
				return p.serveStdio(c, &o, args[0])
			case "http":
				return p.serveHTTP(c, &o, args[0])
			default:
				return misusef("--transport must be stdio or http, not %q", o.transport)
			}
		},
	}
}

func (p *program) serveStdio(c *cli.Context, o *serveOptions, path string) (err error) {
	as, err := o.caller()
	if err != nil {
		return err
	}
	s, err := p.open(c, &o.gatewayOptions, path, stdioCallers(as))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	return transport.ServeStdio(c.Context, s.gateway.Service(), transport.StdioConfig{
		Version: version(), In: os.Stdin, Out: c.App.Writer, As: as, Drain: o.drain, Logger: s.log,
	})
}

func (p *program) serveHTTP(c *cli.Context, o *serveOptions, path string) (err error) {
	if len(o.as.Value()) > 0 {
		return misusef("--as would give one identity to everyone who can connect, so it is for stdio only; over HTTP use --auth-mode jwt")
	}
	if o.auth.Token, _, err = secret("FLUID_MCP_AUTH_TOKEN"); err != nil {
		return err
	}
	o.auth.Logger = o.logger(c)
	auth, err := identity.New(o.auth)
	if err != nil {
		return misuse(err)
	}
	s, err := p.open(c, &o.gatewayOptions, path, httpCallers(auth))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	sessionKey, err := ledger.DeriveKey(s.secret, "session-id")
	if err != nil {
		return err
	}
	handler, err := transport.NewHandler(s.gateway.Service(), transport.HTTPConfig{
		Version: version(), Auth: auth, SessionKey: sessionKey, Relay: s.relay, AllowedOrigins: o.allowedOrigins, Logger: s.log,
	})
	if err != nil {
		return misuse(err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(o.auth.Host, strconv.Itoa(o.port)))
	if err != nil {
		return misusef("%w; choose another --host or --port", err)
	}
	if !auth.Enabled() {
		notice(c.App.ErrWriter, "authentication is off, so any program on this machine can call; set FLUID_MCP_AUTH_MODE to turn it on")
	}
	notice(c.App.ErrWriter, "listening on http://%s%s", listener.Addr(), identity.EndpointPath)

	serving, stop := context.WithCancel(context.WithoutCancel(c.Context))
	defer stop()
	defer context.AfterFunc(c.Context, func() {
		if s.admin != nil {
			s.admin.Drain()
		}
		// A load balancer goes on sending calls until it has noticed.
		if o.inFleet() {
			time.Sleep(o.linger)
		}
		s.gateway.Drain()
		stop()
	})()
	err = transport.Serve(serving, listener, handler, o.drain)
	if o.inFleet() {
		s.gateway.Drain() // the other replicas can still collect a call that was sliced meanwhile
	}
	return err
}
