package contracts

import (
	"cmp"
	"slices"
	"strings"
)

// Trust says who vouches for a caller's attributes.
type Trust uint8

// Operator and Authenticated callers are "verified".
const (
	Declared      Trust = iota // the client's own word
	Operator                   // --as
	Authenticated              // a credential that the gateway checked
)

// Caller is who asks, as far as policy cares. It is immutable.
type Caller struct {
	Trust        Trust
	Model        string
	UseCase      string
	Jurisdiction string // empty unless Trust is Authenticated
	// Attributes holds each value as text (a number with its digits as written); a scalar is a list of one.
	Attributes map[string][]string

	// Both are empty unless the caller is verified. A kind is known even with
	// no principal of it, when the attribute is an empty list.
	principals []string
	knownKinds []string
	// likely are the parties that the principals may stand for. They never give access.
	likely []party
}

// party is a principal taken apart. Its kind is "" when it has no prefix.
type party struct{ kind, name string }

// principalSources pairs each attribute with the kind of principal that it gives.
var principalSources = [][2]string{{"email", "user"}, {"groups", "group"}, {"group", "group"}, {"roles", "role"}, {"role", "role"}}

// NewCaller derives model, use case ("use_case", else "useCase"), jurisdiction and principals from attributes.
// The principals are "principal", user:<"email">, group:<each of "groups" or "group"> and role:<each of "roles" or "role">.
// A list of several models, use cases or jurisdictions counts as none.
func NewCaller(trust Trust, attributes map[string][]string) Caller {
	single := func(name string) string {
		if values := attributes[name]; len(values) == 1 {
			return values[0]
		}
		return ""
	}
	c := Caller{Trust: trust, Model: single("model"), UseCase: cmp.Or(single("use_case"), single("useCase")), Attributes: attributes}
	if trust == Authenticated {
		c.Jurisdiction = single("jurisdiction")
	}
	if trust == Declared {
		return c
	}
	for _, principal := range attributes["principal"] {
		if principal != "" {
			c.add(principal, len(attributes["principal"]) == 1)
		}
	}
	for _, source := range principalSources {
		values, present := attributes[source[0]]
		kind := source[1]
		if present && len(values) == 0 && kind != "user" {
			c.knownKinds = append(c.knownKinds, kind)
		}
		for _, value := range values {
			if value != "" {
				c.add(kind+":"+value, len(values) == 1)
			}
		}
	}
	return c
}

// add allows for how providers write names: as paths (/staff/interns, CORP\interns) and,
// where an attribute has one value alone, as a list in one string.
func (c *Caller) add(principal string, alone bool) {
	p := partyOf(principal)
	c.principals, c.likely = append(c.principals, principal), append(c.likely, p)
	if !slices.Contains(c.knownKinds, p.kind) {
		c.knownKinds = append(c.knownKinds, p.kind)
	}
	cuts := []string{`/\`}
	if alone {
		cuts = append(cuts, `/\,;[]"'`, `/\,;[]"' `) // a listed name may hold spaces, or end at one
	}
	for _, separators := range cuts {
		for part := range strings.FieldsFuncSeq(p.name, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			if part != p.name {
				c.likely = append(c.likely, party{p.kind, strings.TrimSpace(part)})
			}
		}
	}
}

// mayBe reports whether the caller has a principal that is likely the named one:
// in another case, without its prefix, or as part of a path or list.
func (c *Caller) mayBe(principal string) bool {
	named := partyOf(principal)
	return slices.ContainsFunc(c.likely, func(p party) bool {
		return strings.EqualFold(p.name, principal) ||
			strings.EqualFold(p.name, named.name) && (p.kind == "" || strings.EqualFold(p.kind, named.kind))
	})
}

func partyOf(principal string) party {
	if kind, name, ok := strings.Cut(principal, ":"); ok {
		return party{kind, name}
	}
	return party{name: principal}
}

// everyone is the principal that all callers have.
const everyone = "*"

// audience is the principals that a rule names.
type audience []string

// includes is the test for a rule that gives access, so it is exact.
func (a audience) includes(c *Caller) bool {
	for _, name := range a {
		if name == everyone || slices.Contains(c.principals, name) {
			return true
		}
	}
	return false
}

// excludes is the test that lifts a restriction, so every doubt counts against the caller.
func (a audience) excludes(c *Caller) bool {
	for _, name := range a {
		if name == everyone || isTemplate(name) || !slices.Contains(c.knownKinds, partyOf(name).kind) || c.mayBe(name) {
			return false
		}
	}
	return true
}
