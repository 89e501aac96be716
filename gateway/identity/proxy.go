package identity

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	attributeCN          = "client_cn"
	attributeFingerprint = "client_fingerprint"

	maxCertificateHeader = 1024
)

func isCertificateAttribute(name string) bool {
	return name == attributeCN || name == attributeFingerprint
}

// certificate is what a trusted proxy says of the client's certificate.
type certificate struct{ cn, fingerprint string }

func (c certificate) addTo(attributes map[string][]string) {
	if c.cn != "" {
		attributes[attributeCN] = []string{c.cn}
	}
	if c.fingerprint != "" {
		attributes[attributeFingerprint] = []string{c.fingerprint}
	}
}

// proxies are the peers whose forwarding headers are believed.
type proxies []netip.Prefix

func parseProxies(list string) (proxies, error) {
	if list == "" {
		return nil, nil
	}
	var trusted proxies
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		prefix, err := netip.ParsePrefix(entry)
		if addr, addrErr := netip.ParseAddr(entry); addrErr == nil {
			prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil || prefix.Addr().Is4In6() {
			return nil, fmt.Errorf("FLUID_MCP_TRUSTED_PROXIES has the entry %q: write an IP address or a range such as 10.0.0.0/8", entry)
		}
		if prefix.Bits() == 0 {
			return nil, fmt.Errorf("FLUID_MCP_TRUSTED_PROXIES has the entry %q, which would let any client name its own certificate: list the proxies' addresses", entry)
		}
		trusted = append(trusted, prefix)
	}
	return trusted, nil
}

func (p proxies) contain(addr netip.Addr) bool {
	return slices.ContainsFunc(p, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

func (p proxies) sent(r *http.Request) bool {
	return len(p) > 0 && p.contain(parseHop(r.RemoteAddr))
}

func (p proxies) certificate(r *http.Request) certificate {
	if !p.sent(r) {
		return certificate{}
	}
	return certificate{soleValue(r.Header["X-Client-Cn"]), soleValue(r.Header["X-Client-Fingerprint"])}
}

// soleValue drops a repeated header, because one of the copies is the client's own.
func soleValue(values []string) string {
	if len(values) != 1 {
		return ""
	}
	value := values[0]
	if len(value) > maxCertificateHeader || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return ""
	}
	return value
}

// Address is the IP address that a request came from. X-Forwarded-For is read
// from the right, and only past trusted proxies: the rest is the client's word.
func (a *Authenticator) Address(r *http.Request) string {
	addr := parseHop(r.RemoteAddr)
	if !addr.IsValid() {
		return ""
	}
	if a.proxies.contain(addr) {
		hops := strings.Split(strings.Join(r.Header["X-Forwarded-For"], ","), ",")
		for _, text := range slices.Backward(hops) {
			hop := parseHop(strings.TrimSpace(text))
			if !hop.IsValid() || !a.proxies.contain(addr) {
				break
			}
			addr = hop
		}
	}
	return addr.String()
}

// parseHop reads an address with or without a port. It is invalid when the text is neither.
func parseHop(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(text)
	}
	return addr.Unmap().WithZone("")
}
