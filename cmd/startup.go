package cmd

import (
	"io"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/identity"
)

// callers is what a server's callers could ever prove about themselves.
type callers struct {
	// verified is false when they speak for themselves.
	verified bool
	// readersApply is true when the lists of readers are enforced on them.
	readersApply bool
	principal    bool
	attribute    func(name string) bool
	// fix says how to supply an attribute.
	fix func(name string) string
}

func stdioCallers(as *gateway.Caller) *callers {
	who := &callers{
		verified:  as != nil,
		principal: as != nil && as.HasPrincipal(),
		attribute: func(name string) bool { return as != nil && len(as.Attributes[name]) > 0 },
		fix:       func(name string) string { return "add --as " + name + "=VALUE" },
	}
	who.readersApply = who.principal
	return who
}

func httpCallers(auth *identity.Authenticator) *callers {
	return &callers{
		verified:     auth.Enabled(),
		readersApply: auth.Enabled(),
		principal:    auth.SuppliesPrincipal(),
		attribute:    auth.Supplies,
		fix: func(name string) string {
			return "use --auth-mode jwt, with a claim mapped to " + name + " in FLUID_MCP_JWT_CLAIM_MAPPING"
		},
	}
}

// check refuses to serve an expose whose rules no caller could ever meet.
func (who *callers) check(e *contracts.Expose) error {
	if allowed := e.Rules.AllowedJurisdictions; allowed != nil && !who.attribute("jurisdiction") {
		return misusef("the sovereignty rule keeps %s to callers in %q, which only a verified token can prove: "+
			"use --transport http and --auth-mode jwt, with a claim mapped to jurisdiction", e.ID, allowed)
	}
	attributes, principal := e.Needs()
	if principal && !who.principal {
		return misusef("policy.authz.rowFilters of %s needs to know the caller's principal: %s", e.ID, who.fix("principal"))
	}
	for _, name := range attributes {
		if (name == "client_cn" || name == "client_fingerprint") && !who.attribute(name) {
			return misusef("a row filter of %s needs %s, which only a proxy that checks client certificates can send: "+
				"use --transport http with authentication, and name the proxy in FLUID_MCP_TRUSTED_PROXIES", e.ID, name)
		}
	}
	return nil
}

// announce says what is served. An expose of a catalog that no caller could read
// does not keep the rest from being served; the gates refuse every call to it.
func (who *callers) announce(stderr io.Writer, served selection, catalog *gateway.Catalog) {
	if served.dir == "" {
		notice(stderr, "serving the expose %s of %s", served.exposes[0].ID, served.exposes[0].Product.Path)
	} else {
		notice(stderr, "serving %d exposes from %s", len(served.exposes), served.dir)
	}
	for _, e := range catalog.Entries() {
		if err := who.check(e.Expose); err != nil {
			notice(stderr, "nobody can read it: %v", err)
		}
		who.announceRules(stderr, e)
	}
}

// announceRules names each rule that is not enforced, or not as its author may expect.
func (who *callers) announceRules(stderr io.Writer, e *gateway.Entry) {
	for _, advisory := range e.Advisories {
		notice(stderr, "%s: advisory, passed on to the agent but not enforced: %s: %s", e.ID, advisory.Key, advisory.Notice)
	}
	r := e.Rules
	if hasRule := r.AllowedModels != nil || r.AllowedUseCases != nil || len(r.DeniedModels)+len(r.DeniedUseCases) > 0; hasRule && !who.verified {
		notice(stderr, "%s: the model and use case are self-declared by the client, so the rules about them stop mistakes, not lies", e.ID)
	}
	if e.HasReaders() && !who.readersApply {
		notice(stderr, "%s: its readers are not enforced, because no caller has a principal: %s", e.ID, who.fix("principal"))
	}
	attributes, _ := e.Needs()
	for _, name := range attributes {
		if !who.attribute(name) {
			notice(stderr, "%s: no rows can be read, because they are filtered by a verified %s: %s", e.ID, name, who.fix(name))
		}
	}
	if _, err := e.Locate(); err != nil {
		notice(stderr, "calls will fail: %v", err)
	}
}
