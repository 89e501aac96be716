package cmd

import (
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/identity"
	"github.com/sluice/sluice/gateway/oauth"
	"github.com/sluice/sluice/ledger/control"
)

// oauthOptions are those of the authorization server, besides the provider's address and credentials.
type oauthOptions struct {
	settings oauth.Settings
	scopes   string
}

const oauthHeading = "Sign-in, with --auth-mode oauth"

func (o *oauthOptions) flags(auth *identity.Config) []cli.Flag {
	return category(oauthHeading,
		setting{name: "oidc-issuer", usage: "the `URL` of the identity provider"}.text(&auth.OIDCIssuer, ""),
		setting{name: "oidc-client-id", usage: "the gateway's `ID` there, whose secret is SLUICE_OIDC_CLIENT_SECRET"}.text(&auth.OIDCClientID, ""),
		setting{name: "oidc-scopes", usage: "a `LIST` of the scopes to ask it for, besides openid"}.text(&o.scopes, "email,profile"),
		setting{name: "oauth-access-seconds", usage: "how long a person's access token lasts"}.seconds(&o.settings.AccessLifetime, 8*time.Hour),
		setting{name: "oauth-refresh-seconds", usage: "how long a sign-in can be refreshed"}.seconds(&o.settings.RefreshLifetime, 30*24*time.Hour),
		setting{name: "oauth-rate", usage: "requests a minute from one address to each endpoint; registration gets a tenth"}.number(&o.settings.Rate, 600),
		rulesFlag("oauth-model", "model", &o.settings.Models),
		rulesFlag("oauth-use-case", "use case", &o.settings.UseCases),
	)
}

func rulesFlag(name, what string, to *oauth.Rules) cli.Flag {
	s := setting{name: name, usage: "a `RULE` for the " + what + " where the provider names none: group:NAME=VALUE, machine:NAME=VALUE or client:URL=VALUE"}
	return &cli.StringSliceFlag{Name: s.name, EnvVars: s.variables(), Usage: s.usage, Action: func(_ *cli.Context, entries []string) (err error) {
		if *to, err = oauth.ParseRules(entries); err != nil {
			return misusef("%s %w", s.label(), err)
		}
		return nil
	}}
}

// server returns nil unless the mode is oauth.
func (o *oauthOptions) server(c *cli.Context, config identity.Config, auth *identity.Authenticator) (*oauth.Server, error) {
	if auth.Kind() != gateway.AuthOAuth {
		for _, flag := range c.Command.Flags {
			if f, ok := flag.(cli.CategorizableFlag); ok && f.GetCategory() == oauthHeading && c.IsSet(flag.Names()[0]) {
				return nil, misusef("%s is set, but the authentication mode is %s and would ignore it: set FLUID_MCP_AUTH_MODE=oauth or unset it", setting{name: flag.Names()[0]}.label(), auth.Kind())
			}
		}
		return nil, nil
	}
	p := &o.settings.Provider
	p.Issuer, p.ClientID, p.ClientSecret = strings.TrimSpace(config.OIDCIssuer), strings.TrimSpace(config.OIDCClientID), strings.TrimSpace(config.OIDCClientSecret)
	p.Scopes = slices.Compact(slices.Sorted(strings.FieldsSeq("openid " + strings.ReplaceAll(o.scopes, ",", " "))))
	server, err := oauth.New(o.settings, auth)
	return server, misuse(err)
}

// serveOAuth puts the authorization server in front of a handler.
func (s *stack) serveOAuth(c *cli.Context, server *oauth.Server, next http.Handler) (http.Handler, error) {
	// Without the stream a state directory's secret could be replaced unannounced, which would sign everybody out.
	if err := (&control.Reader{Bus: s.bus, Key: s.controlKey}).Anchor(c.Context); err != nil {
		return nil, untrustedIsMisuse(err)
	}
	store, err := oauth.OpenStore(c.Context, s.bus, s.control)
	if err != nil {
		return nil, err
	}
	// The OAuth library tells the default logger of each route and each refusal. The admin server's panics go there too, and stay.
	slog.SetLogLoggerLevel(slog.LevelError)
	slog.SetDefault((&logOptions{slog.LevelError, c.String("log-format") == "json"}).logger(c))
	notice(c.App.ErrWriter, "people sign in through the identity provider, which must allow the redirect URI %s", server.Callback())
	return server.Handler(oauth.Backbone{
		Store: store, Control: s.control, Limiter: s.limiter, Ledger: s.ledger, RecordAuthFailure: s.gateway.Service().RecordAuthFailure, Log: s.log,
	}, next), nil
}

func signOutCommand() *cli.Command {
	var o decisionOptions
	return &cli.Command{
		Name:        "sign-out",
		Usage:       "end a person's sign-ins under --auth-mode oauth, so that the provider is asked again",
		ArgsUsage:   "SUBJECT",
		Description: "Give the subject as `sluice audit tail` shows it.\n\nExample: sluice sign-out 00u1a2b3c4 --reason \"left the finance group\"",
		Flags:       o.flags(),
		Action: func(c *cli.Context) error {
			args, err := positional(c, 1, 1)
			if err != nil {
				return err
			}
			if !control.IsExact(args[0]) || strings.HasPrefix(args[0], gateway.MachinePrefix) {
				return misusef("%q is no person's subject: give it as `sluice audit tail` shows it, and for a machine user run `sluice machine-user rotate`", args[0])
			}
			return o.decide(c, func(*control.Reader, *control.State) (control.Event, error) {
				return control.Event{Action: control.SignOut, Party: control.Party{Kind: "subject", Name: args[0]}}, nil
			})
		},
	}
}
