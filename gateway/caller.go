package gateway

import "github.com/sluice/sluice/contracts"

// AuthKind says how a caller was identified.
type AuthKind string

// The ways to identify a caller.
const (
	AuthNone        AuthKind = "none"
	AuthSharedToken AuthKind = "shared-token"
	AuthJWT         AuthKind = "jwt"
	AuthCLI         AuthKind = "cli"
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
