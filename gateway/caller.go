package gateway

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/sluice/sluice/contracts"
)

// AuthKind says how a caller was identified.
type AuthKind string

// The ways to identify a caller.
const (
	AuthNone        AuthKind = "none"
	AuthSharedToken AuthKind = "shared-token"
	AuthJWT         AuthKind = "jwt"
	AuthOAuth       AuthKind = "oauth"
	AuthCLI         AuthKind = "cli"
)

// The values of Caller.Kind.
const (
	KindPerson  = "person"
	KindMachine = "machine"
)

// The values of Caller.ModelSource.
const (
	SourceProvider = "provider"
	SourceRule     = "rule"
)

// Caller is who makes a call. It is immutable, so a transport may reuse one for
// every call that presents the same credential.
type Caller struct {
	contracts.Caller
	AuthKind AuthKind
	// Issuer is the issuer of a verified token.
	Issuer string
	// Claims are the claims that the operator chose to record.
	Claims map[string]string
	// Kind is KindPerson or KindMachine, and empty where the credential does not tell.
	Kind string
	// ModelSource says who vouches for the model and use case: SourceProvider, SourceRule or, where
	// they differ, the model's and the use case's joined by "+". It is empty unless the mode is oauth.
	ModelSource string

	memo atomic.Pointer[derived]
}

// derived is what every call needs of its caller, worked out once.
type derived struct {
	fingerprint Fingerprint
	// parties are the names by which it can be suspended.
	parties []party
	// The rest is empty where the caller has merely declared it.
	subject, email, tenant  string
	certCN, certFingerprint string
	// key names the subject in limits.
	key string
}

type party struct{ kind, name string }

// Fingerprint is the same for two callers exactly when every policy treats them
// alike, so it outlives the refresh of a token.
type Fingerprint [sha256.Size]byte

// Fingerprint is worked out once.
func (c *Caller) Fingerprint() Fingerprint { return c.derived().fingerprint }

func (c *Caller) derived() *derived {
	if d := c.memo.Load(); d != nil {
		return d
	}
	proved := fmt.Appendf(nil, "%q%q", c.AuthKind, c.Issuer)
	for _, name := range slices.Sorted(maps.Keys(c.Attributes)) {
		// Providers list groups in no fixed order.
		proved = fmt.Appendf(proved, "%q%q", name, slices.Sorted(slices.Values(c.Attributes[name])))
	}
	d := &derived{
		fingerprint: sha256.Sum256(proved),
		subject:     c.verified("sub"), email: c.verified("email"), tenant: c.verified("tenant_id"),
		certCN: c.verified("client_cn"), certFingerprint: c.verified("client_fingerprint"),
	}
	for _, source := range [...][2]string{{"subject", "sub"}, {"tenant", "tenant_id"}, {"model", "model"}} {
		for _, name := range c.Attributes[source[1]] {
			d.parties = append(d.parties, party{source[0], name})
		}
	}
	if d.subject != "" {
		d.key = "subject:" + strconv.Itoa(len(c.Issuer)) + ":" + c.Issuer + d.subject
	}
	c.memo.Store(d)
	return d
}

// verified returns an attribute that the caller did not merely declare.
func (c *Caller) verified(attribute string) string {
	if values := c.Attributes[attribute]; len(values) > 0 && c.Trust != contracts.Declared {
		return values[0]
	}
	return ""
}

// MachinePrefix begins the subject of a machine user, and of no person.
const MachinePrefix = "machine:"

// Grantees are the principals by which `sluice grant` can name the caller. One that speaks for itself has none.
func (c *Caller) Grantees() (principals []string) {
	if c.Trust == contracts.Declared {
		return nil
	}
	for _, source := range [...][2]string{{"sub", "subject:"}, {"email", "user:"}, {"groups", "group:"}, {"group", "group:"}} {
		for _, name := range c.Attributes[source[0]] {
			principals = append(principals, source[1]+name)
		}
	}
	if c.Kind == KindMachine {
		principals = append(principals, c.Attributes["sub"]...)
	}
	return principals
}

// Origin is where a call came from. It is recorded, and never decides access.
type Origin struct {
	// Client is the name and version that the client gives for itself.
	Client string
	// Address is the peer's IP address, or the one that a trusted proxy names.
	Address string
	// TraceParent is the W3C trace context that came with the call.
	TraceParent string
}
