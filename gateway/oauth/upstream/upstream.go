// Package upstream signs a browser in at the company's OpenID Connect provider.
//
// It keeps no state. The browser holds the PKCE verifier in a cookie, and the
// attempt's name is that verifier's hash, so any replica can finish an attempt,
// and only for the browser that began it.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/zitadel/oidc/v3/pkg/client/rp"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"golang.org/x/oauth2"

	"github.com/sluice/sluice/gateway/identity"
)

// Lifetime is how long an attempt may take.
const Lifetime = 15 * time.Minute

const (
	requestTimeout = 10 * time.Second
	// clockSkew is how far the provider's clock may be from ours.
	clockSkew = time.Minute
)

var (
	// ErrOtherBrowser is an attempt that this browser did not begin, or began too long ago.
	ErrOtherBrowser = errors.New("the sign-in was begun in another browser, or has expired")
	// ErrDenied is the provider's own refusal.
	ErrDenied = errors.New("the identity provider refused the sign-in")
)

// Config is the application that was made for Sluice at the provider.
type Config struct {
	Issuer, ClientID, ClientSecret string
	Scopes                         []string
	// Callback is where the provider sends the browser back to.
	Callback *url.URL
}

// Provider is safe for concurrent use.
type Provider struct {
	config     Config
	discovered atomic.Pointer[rp.RelyingParty]
}

// New makes no request, so that start-up does not depend on the provider.
func New(config Config) (*Provider, error) {
	if u, err := url.Parse(config.Issuer); err != nil || !identity.IsProtected(u) {
		return nil, errors.New("SLUICE_OIDC_ISSUER must be an https URL (http only on a loopback host): the `issuer` of the provider's discovery document")
	}
	return &Provider{config: config}, nil
}

// protectedOnly keeps the client secret and the tokens off a plain connection, whatever the discovery document says.
type protectedOnly struct{}

func (protectedOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if !identity.IsProtected(r.URL) {
		return nil, errors.New("the provider's endpoints must be https")
	}
	return http.DefaultTransport.RoundTrip(r)
}

type nonceKey struct{}

func (p *Provider) party(ctx context.Context) (rp.RelyingParty, error) {
	if known := p.discovered.Load(); known != nil {
		return *known, nil
	}
	c := p.config
	party, err := rp.NewRelyingPartyOIDC(ctx, c.Issuer, c.ClientID, c.ClientSecret, c.Callback.String(), c.Scopes,
		rp.WithHTTPClient(&http.Client{Timeout: requestTimeout, Transport: protectedOnly{}}),
		rp.WithSigningAlgsFromDiscovery(),
		rp.WithVerifierOpts(rp.WithIssuedAtOffset(clockSkew), rp.WithExpirationLeeway(clockSkew), rp.WithNonce(func(ctx context.Context) string {
			nonce, _ := ctx.Value(nonceKey{}).(string)
			return nonce
		})))
	if err != nil {
		return nil, foreign("SLUICE_OIDC_ISSUER must be exactly the `issuer` in "+c.Issuer+oidc.DiscoveryEndpoint, err)
	}
	p.discovered.Store(&party)
	return party, nil
}

// Begin sets the attempt's cookie. It returns the attempt's name, and where to send the browser.
func (p *Provider) Begin(w http.ResponseWriter, r *http.Request) (attempt, location string, err error) {
	party, err := p.party(r.Context())
	if err != nil {
		return "", "", err
	}
	verifier := oauth2.GenerateVerifier()
	attempt = oidc.NewSHACodeChallenge(verifier)
	http.SetCookie(w, p.cookie(attempt, verifier, int(Lifetime.Seconds())))
	return attempt, rp.AuthURL(attempt, party, rp.WithCodeChallenge(attempt), rp.AuthURLOpt(rp.WithURLParam("nonce", attempt))), nil
}

// cookie has a name for each attempt, since a person's clients may sign in side by side.
func (p *Provider) cookie(attempt, value string, seconds int) *http.Cookie {
	c := &http.Cookie{Name: fmt.Sprintf("sluice-%.12s", attempt), Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if p.config.Callback.Scheme == "https" {
		// The prefix keeps a neighbouring host from planting the cookie.
		c.Name, c.Secure = "__Host-"+c.Name, true
	}
	return c
}

func (p *Provider) verifier(r *http.Request, attempt string) (string, error) {
	cookie, err := r.Cookie(p.cookie(attempt, "", 0).Name)
	if err != nil || oidc.NewSHACodeChallenge(cookie.Value) != attempt {
		return "", ErrOtherBrowser
	}
	return cookie.Value, nil
}

// Began reports whether a request comes from the browser that began an attempt.
func (p *Provider) Began(r *http.Request, attempt string) bool {
	_, err := p.verifier(r, attempt)
	return err == nil
}

// Forget removes an attempt's cookie.
func (p *Provider) Forget(w http.ResponseWriter, attempt string) {
	http.SetCookie(w, p.cookie(attempt, "", -1))
}

// Attempt names the attempt that a request to the callback belongs to.
func Attempt(r *http.Request) string { return r.URL.Query().Get("state") }

// Finish takes the request to the callback. It returns the ID token's claims,
// with those that only the userinfo endpoint has.
func (p *Provider) Finish(r *http.Request) (identity.Claims, error) {
	verifier, err := p.verifier(r, Attempt(r))
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	if query.Has("error") {
		return nil, fmt.Errorf("%w: %.100s %.300s", ErrDenied, query.Get("error"), query.Get("error_description"))
	}
	ctx := context.WithValue(r.Context(), nonceKey{}, Attempt(r))
	party, err := p.party(ctx)
	if err != nil {
		return nil, err
	}
	tokens, err := rp.CodeExchange[*oidc.IDTokenClaims](ctx, query.Get("code"), party, rp.WithCodeVerifier(verifier))
	if err != nil {
		return nil, exchangeFailure(err)
	}
	// The library's own reading would pass a long number through a float.
	var signed exactClaims
	if _, err := oidc.ParseToken(tokens.IDToken, &signed); err != nil || party.UserinfoEndpoint() == "" {
		return signed.claims, err
	}
	// A failure is not passed over: a caller that lacks a use case passes a denylist.
	info, err := rp.Userinfo[exactClaims](ctx, tokens.AccessToken, tokens.Type(), tokens.IDTokenClaims.Subject, party)
	if err != nil {
		return nil, userinfoFailure(err)
	}
	maps.Copy(info.claims, signed.claims)
	return info.claims, nil
}

// exactClaims keeps each value as it was written.
type exactClaims struct{ claims identity.Claims }

func (c *exactClaims) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &c.claims) }

func (c exactClaims) GetSubject() (subject string) {
	_ = json.Unmarshal(c.claims["sub"], &subject) // an empty one matches no ID token's
	return subject
}
