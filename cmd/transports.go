package cmd

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/cmd/internal/socket"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/identity"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/ledger"
)

// transportOptions are those of a command that serves MCP.
type transportOptions struct {
	transport      string
	port           int
	auth           identity.Config
	oauth          oauthOptions
	tls            certificateOptions
	allowedOrigins []string
	drain, linger  time.Duration
}

func (o *transportOptions) flags() []cli.Flag {
	return slices.Concat(category("Transport",
		setting{name: "transport", usage: "stdio, or http for Streamable HTTP at /mcp and HTTP+SSE at /sse"}.text(&o.transport, "stdio"),
		setting{name: "host", usage: "the `ADDRESS` to listen on"}.text(&o.auth.Host, "127.0.0.1"),
		setting{name: "port", usage: "the port to listen on; 0 picks a free one"}.number(&o.port, 8765),
		setting{name: "public-url", usage: "the `URL` at which clients reach this gateway"}.text(&o.auth.PublicURL, ""),
		setting{name: "allowed-origins", usage: "a `LIST` of the web origins that may call, besides loopback"}.list(&o.allowedOrigins),
		setting{name: "drain-seconds", usage: "how long calls in flight may go on after SIGTERM"}.seconds(&o.drain, 5*time.Second),
		setting{name: "linger-seconds", usage: "how long a fleet's replica takes new calls after SIGTERM, while /readyz fails"}.seconds(&o.linger, 3*time.Second),
	), category("Transport", o.tls.flags()...), category("Authentication, over HTTP",
		setting{"auth-mode", "FLUID_MCP_AUTH_MODE", "none, jwt, oauth, or shared-token with FLUID_MCP_AUTH_TOKEN"}.text(&o.auth.Mode, ""),
		setting{"jwt-issuer", "FLUID_MCP_JWT_ISSUER", "the issuer that tokens must name"}.text(&o.auth.Issuer, ""),
		setting{"jwt-audience", "FLUID_MCP_JWT_AUDIENCE", "the audience that tokens must name"}.text(&o.auth.Audience, ""),
		setting{"jwt-jwks-url", "FLUID_MCP_JWT_JWKS_URL", "the `URL` of the issuer's keys"}.text(&o.auth.JWKSURL, ""),
		setting{"jwt-algorithms", "FLUID_MCP_JWT_ALGORITHMS", "a `LIST` of algorithms (default: RS256,ES256,EdDSA)"}.text(&o.auth.Algorithms, ""),
		setting{"jwt-claim-mapping", "FLUID_MCP_JWT_CLAIM_MAPPING", "a `LIST` of claim=attribute"}.text(&o.auth.ClaimMapping, ""),
		setting{"trusted-proxies", "FLUID_MCP_TRUSTED_PROXIES", "a `LIST` of the addresses and ranges whose headers are believed"}.text(&o.auth.TrustedProxies, ""),
		setting{name: "audit-claims", usage: "a `LIST` of claims to copy into each record"}.text(&o.auth.AuditClaims, ""),
	), o.oauth.flags(&o.auth))
}

// server is what a command serves.
type server struct {
	// as is the caller that --as names, or nil.
	as  *gateway.Caller
	log *slog.Logger
	// needsPrincipals refuses to serve over HTTP unless callers prove who they are.
	needsPrincipals bool
	// console is nil for a server that has none.
	console *consoleOptions
	// open builds the stack, which is closed when serving ends.
	open func(*callers) (*stack, error)
}

// serve returns once the command is interrupted, or its client has gone.
func (o *transportOptions) serve(c *cli.Context, what server) error {
	switch o.transport {
	case "stdio":
		return o.serveStdio(c, what)
	case "http":
		return o.serveHTTP(c, what)
	default:
		return misusef("--transport must be stdio or http, not %q", o.transport)
	}
}

func (o *transportOptions) serveStdio(c *cli.Context, what server) (err error) {
	if o.tls != (certificateOptions{}) {
		return misusef("--tls-cert and --tls-key are for --transport http")
	}
	s, err := what.open(stdioCallers(what.as))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if what.console != nil {
		if err := what.console.mount(c, s, nil, nil); err != nil {
			return err
		}
	}
	return transport.ServeStdio(c.Context, s.gateway.Service(), transport.StdioConfig{
		Version: version(), In: os.Stdin, Out: c.App.Writer, As: what.as, Drain: o.drain, Logger: s.log,
	})
}

func (o *transportOptions) serveHTTP(c *cli.Context, what server) (err error) {
	if what.as != nil {
		return misusef("--as would give one identity to everyone who can connect, so it is for stdio only; over HTTP use --auth-mode jwt or oauth")
	}
	if o.auth.Token, _, err = secret("FLUID_MCP_AUTH_TOKEN"); err != nil {
		return err
	}
	if o.auth.OIDCClientSecret, _, err = secret("SLUICE_OIDC_CLIENT_SECRET"); err != nil {
		return err
	}
	o.auth.Logger = what.log
	auth, err := identity.New(o.auth)
	if err != nil {
		return misuse(err)
	}
	if what.needsPrincipals && !auth.Supplies("sub") {
		return misusef("over HTTP this server gives each caller its own role, so it needs --auth-mode jwt or oauth")
	}
	authorization, err := o.oauth.server(c, o.auth, auth)
	if err != nil {
		return err
	}
	secure, err := o.tls.config(what.log)
	if err != nil {
		return err
	}
	s, err := what.open(httpCallers(auth, secure))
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
	if authorization != nil {
		if handler, err = s.serveOAuth(c, authorization, handler); err != nil {
			return err
		}
	}
	if what.console != nil {
		if err := what.console.mount(c, s, auth, authorization); err != nil {
			return err
		}
	}
	if !auth.Enabled() {
		notice(c.App.ErrWriter, "authentication is off, so any program on this machine can call; set FLUID_MCP_AUTH_MODE to turn it on")
	}
	return o.listen(c, s, handler)
}

// listen returns once the calls in flight have drained.
func (o *transportOptions) listen(c *cli.Context, s *stack, handler http.Handler) error {
	bound, err := net.Listen("tcp", net.JoinHostPort(o.auth.Host, strconv.Itoa(o.port)))
	if err != nil {
		return misusef("%w; choose another --host or --port", err)
	}
	scheme, listener := "http", net.Listener(socket.Listener{Listener: bound})
	if s.who.secure != nil {
		scheme, listener = "https", tls.NewListener(listener, s.who.secure)
	}
	notice(c.App.ErrWriter, "listening on %s://%s%s", scheme, listener.Addr(), identity.EndpointPath)

	inFleet := s.relay != nil
	serving, stop := context.WithCancel(context.WithoutCancel(c.Context))
	defer stop()
	defer context.AfterFunc(c.Context, func() {
		if s.draining.Store(true); s.admin != nil {
			s.admin.Drain()
		}
		// A load balancer goes on sending calls until it has noticed.
		if inFleet {
			time.Sleep(o.linger)
		}
		s.gateway.Drain()
		stop()
	})()
	err = transport.Serve(serving, listener, handler, o.drain, s.log)
	if inFleet {
		s.gateway.Drain() // the other replicas can still collect a call that was sliced meanwhile
	}
	return err
}
