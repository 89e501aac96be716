package transport

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice/sluice/gateway/identity"
)

// browserGuard keeps web pages away from a gateway that their visitor can reach.
type browserGuard struct {
	// listed are the origins that may also read the answers.
	listed map[string]bool
	// checkHost is set when authentication is off. A page that rebinds its own
	// name to this machine need send no Origin, but it cannot change its Host.
	checkHost                bool
	publicOrigin, publicHost string
}

func newBrowserGuard(auth *identity.Authenticator, allowed []string) (*browserGuard, error) {
	g := &browserGuard{listed: map[string]bool{}, checkHost: !auth.Enabled()}
	if public := auth.PublicURL(); public != nil {
		g.publicOrigin, g.publicHost = originOf(public), public.Hostname()
	}
	for _, entry := range allowed {
		u := parseOrigin(strings.TrimSuffix(strings.TrimSpace(entry), "/"))
		if u == nil {
			return nil, fmt.Errorf("--allowed-origins has the entry %q: write a scheme and a host with no path or wildcard, such as https://app.example.com", entry)
		}
		g.listed[originOf(u)] = true
	}
	return g, nil
}

// parseOrigin returns nil for anything but an http or https origin.
func parseOrigin(origin string) *url.URL {
	u, err := url.Parse(strings.ToLower(origin))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" ||
		strings.Contains(u.Host, "*") || !strings.EqualFold(origin, u.Scheme+"://"+u.Host) {
		return nil
	}
	return u
}

// originOf spells an origin as a browser does, without the scheme's own port.
func originOf(u *url.URL) string {
	if u.Scheme == "https" {
		return "https://" + strings.TrimSuffix(u.Host, ":443")
	}
	return "http://" + strings.TrimSuffix(u.Host, ":80")
}

// admit reports whether a request may go on. If not, it has been answered.
func (g *browserGuard) admit(w http.ResponseWriter, r *http.Request) bool {
	if origins, sent := r.Header["Origin"]; sent {
		u := parseOrigin(origins[0])
		if u == nil || len(origins) > 1 || !g.allows(u) {
			refuse(w, http.StatusForbidden, "forbidden_origin", "requests from this Origin are not allowed: the operator can list it in --allowed-origins")
			return false
		}
		if g.listed[originOf(u)] && shareWithBrowser(w, r) {
			return false
		}
	}
	if g.checkHost {
		host := (&url.URL{Host: r.Host}).Hostname()
		if !identity.IsLoopback(host) && (host == "" || !strings.EqualFold(host, g.publicHost)) {
			refuse(w, http.StatusMisdirectedRequest, "misdirected_request", "without authentication the Host must be a loopback name, or the host of --public-url")
			return false
		}
	}
	return true
}

func (g *browserGuard) allows(origin *url.URL) bool {
	return identity.IsLoopback(origin.Hostname()) || g.listed[originOf(origin)] || originOf(origin) == g.publicOrigin
}

// shareWithBrowser sets the CORS headers, and reports whether it has answered a preflight.
func shareWithBrowser(w http.ResponseWriter, r *http.Request) bool {
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	h.Set("Access-Control-Expose-Headers", "Mcp-Session-Id, WWW-Authenticate")
	h.Set("Vary", "Origin")
	if r.Method != http.MethodOptions {
		return false
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	h.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}
