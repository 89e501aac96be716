package redis

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/integration/servers"
	"github.com/sluice/sluice/limiter"
)

// These URLs are only parsed.
func TestURLs(t *testing.T) {
	for url, want := range map[string]string{
		"redis://cache":                              `[cache:6379] "" db 0 user "" tls false`,
		" REDIS://cache:7000/\n":                     `[cache:7000] "" db 0 user "" tls false`,
		"rediss://a%40b@[2001:db8::1]/3":             `[[2001:db8::1]:6379] "" db 3 user "a@b" tls true`,
		"redis+sentinel://a, b:1/main":               `[a:26379 b:1] "main" db 0 user "" tls false`,
		"rediss+sentinel://me@[2001:db8::1]:1/one/2": `[[2001:db8::1]:1] "one" db 2 user "me" tls true`,
	} {
		o, err := Config{URL: url, Password: "p"}.options()
		if err != nil {
			t.Errorf("%q: %v", url, err)
		} else if got := fmt.Sprintf("%v %q db %d user %q tls %t", o.Addrs, o.MasterName, o.DB, o.Username, o.TLSConfig != nil); got != want {
			t.Errorf("%q: got %s, want %s", url, got, want)
		}
	}
}

func TestBadURLsNameTheFaultAndQuoteNothing(t *testing.T) {
	for url, want := range map[string]string{
		"":                               "no known scheme",
		"cache:6379":                     "no known scheme",
		"https://:hunter2@cache":         "no known scheme",
		"redis://":                       "lacks a host",
		"redis://:6379":                  "lacks a host",
		"redis://cache:hunter2":          "port",
		"redis://:hunter2@cache":         "no password",
		"redis://me:a/hunter2#@x@cache":  "no password",
		"redis://hunter2@cache":          "no password is set",
		"redis://cache?password=hunter2": "no options",
		"redis://cache/hunter2":          "not a number",
		"redis://a,b":                    "several hosts",
		"redis+sentinel://a,b":           "lacks the name",
		"redis+sentinel://a,/main":       "lacks a host",
	} {
		if _, err := (Config{URL: url}).options(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", url, err, want)
		}
	}
	if _, err := (Config{URL: "redis://cache", TLS: &tls.Config{}}).options(); err == nil {
		t.Error("certificates were ignored for a URL without TLS")
	}
}

func TestFailedLoginShowsNoPassword(t *testing.T) {
	f := newFleet(t)
	var log strings.Builder
	l := f.start(Config{URL: f.server.URL(), Password: "hunter2", Logger: slog.New(slog.NewTextHandler(&log, nil))})
	err := l.Ping(t.Context())
	f.ok(l.Close())
	for _, text := range []string{fmt.Sprint(err), log.String()} {
		if !strings.Contains(text, "WRONGPASS") || strings.Contains(text, "hunter2") {
			t.Errorf("got %s", text)
		}
	}
	quoted := "ERR unknown command 'auth', with args beginning with: 'hunter2'"
	if got := (Config{Password: "hunter2"}).redact(quoted); strings.Contains(got, "hunter2") {
		t.Errorf("got %s", got)
	}
}

func TestDocumentedPermissionsSuffice(t *testing.T) {
	page, err := os.ReadFile("../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rule, _ := strings.Cut(string(page), "ACL SETUSER ")
	rule, _, _ = strings.Cut(rule, "\n")
	f := newFleet(t, "user "+rule)
	l := f.start(Config{URL: "redis://sluice@" + servers.Address(f.server.Port) + "/2", Password: "PASSWORD"})
	f.call(l)
	f.ok(l.Refund(t.Context(), spend(1), f.must(l.Charge(t.Context(), spend(1)))))
	for range engine.Threshold {
		f.ok(l.Report(t.Context(), engine, limiter.Verdict{Admitted: true}, limiter.Outage))
	}
	f.ok(l.Report(t.Context(), engine, limiter.Verdict{Admitted: true, Probe: true}, limiter.Healthy))
}

func TestTLS(t *testing.T) {
	f := newFleet(t)
	certificate, key, err := servers.WriteCertificate(t.TempDir())
	f.ok(err)
	port, err := servers.FreePort()
	f.ok(err)
	f.do("CONFIG", "SET", "tls-cert-file", certificate, "tls-key-file", key, "tls-auth-clients", "no", "tls-port", port)

	config := Config{URL: "rediss://" + servers.Address(port), Password: servers.RedisPassword}
	stranger := f.start(config)
	f.await("an unknown authority to be refused", func() bool { return strings.Contains(fmt.Sprint(stranger.Ping(t.Context())), "certificate") })
	config.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	authority, err := os.ReadFile(certificate)
	f.ok(err)
	config.TLS.RootCAs.AppendCertsFromPEM(authority)
	l := f.start(config)
	f.awaitUp(l)
	f.call(l)
}
