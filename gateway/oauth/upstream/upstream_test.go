package upstream

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zitadel/oidc/v3/pkg/oidc"

	"github.com/sluice/sluice/integration/servers"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

// signIn takes ann through a whole attempt.
func signIn(t *testing.T, at *servers.Provider) error {
	env := at.Env("")
	p := lt.Must(New(Config{
		Issuer: at.Issuer, ClientID: env["SLUICE_OIDC_CLIENT_ID"], ClientSecret: env["SLUICE_OIDC_CLIENT_SECRET"],
		Callback: &url.URL{Scheme: "http", Host: "localhost", Path: "/callback"},
	}))(t)
	begun := httptest.NewRecorder()
	_, location, err := p.Begin(begun, httptest.NewRequest(http.MethodGet, "/", nil))
	if err != nil {
		return err
	}
	login, loggedIn := httptest.NewRequest(http.MethodPost, location, strings.NewReader("user=ann")), httptest.NewRecorder()
	login.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	at.Config.Handler.ServeHTTP(loggedIn, login)
	callback := httptest.NewRequest(http.MethodGet, loggedIn.Header().Get("Location"), nil)
	callback.Header.Set("Cookie", begun.Header().Get("Set-Cookie"))
	_, err = p.Finish(callback)
	return err
}

func TestAnErrorQuotesNothingOfTheProvidersAnswer(t *testing.T) {
	type fault struct {
		path       string
		status     int
		body, want string
	}
	var current atomic.Pointer[fault]
	at := lt.Must(servers.StartProvider(map[string]servers.Person{"ann": {}}))(t)
	defer at.Close()
	sound := at.Config.Handler
	at.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f := current.Load(); f != nil && r.URL.Path == f.path {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(f.status)
			_, _ = io.WriteString(w, f.body)
		} else {
			sound.ServeHTTP(w, r)
		}
	})
	if err := signIn(t, at); err != nil {
		t.Fatal(err)
	}
	for _, f := range []fault{
		{"/token", 400, `{"error":"invalid_grant","error_description":"Invalid authorization code: PRIVATE"}`, "invalid_grant"},
		{"/token", 200, `{"error":"bad_verification_code","error_description":"PRIVATE"}`, "bad_verification_code"},
		{"/token", 400, `{"error":"no client has the secret PRIVATE"}`, "400"},
		{"/token", 502, `<pre>Authorization: Basic PRIVATE</pre>`, "502"},
		{"/userinfo", 401, `{"error":"invalid_token","error_description":"Invalid access token: PRIVATE"}`, "invalid_token"},
		{"/userinfo", 403, `Bearer PRIVATE is not allowed`, "refused"},
		{"/userinfo", 200, `eyJhbGciOiJSUzI1NiJ9.PRIVATE.signature`, "unsigned"},
		{"/userinfo", 200, `{"sub":"ann","email":"PRIVATE","email":"PRIVATE"}`, "JSON"},
		{"/userinfo", 200, `{"sub":"PRIVATE"}`, "sub"},
		{oidc.DiscoveryEndpoint, 400, `{"error":"invalid_tenant"}`, "invalid_tenant"},
	} {
		current.Store(&f)
		err := signIn(t, at)
		// The server would take an *oidc.Error for a refusal of its own, and show it to the client.
		if _, shown := errors.AsType[*oidc.Error](err); shown || err == nil || strings.Contains(err.Error(), "PRIVATE") || !strings.Contains(err.Error(), f.want) {
			t.Errorf("%s answers %d %s: got %v", f.path, f.status, f.body, err)
		}
	}
}
