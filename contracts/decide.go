package contracts

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Rules are the lists of FLUID's decision function. A nil allowlist is no restriction; an empty one admits nothing.
type Rules struct {
	AllowedTools, DeniedTools                 []string
	AllowedModels, DeniedModels               []string
	AllowedUseCases, DeniedUseCases           []string
	AllowedJurisdictions, DeniedJurisdictions []string
}

// Reason is a decision's code. Only Allowed admits; the zero value refuses.
type Reason string

// The refusals are in the order in which they are checked.
const (
	Allowed                   Reason = "allowed"
	ToolNotAllowed            Reason = "tool-not-allowed"
	MissingJurisdiction       Reason = "missing-caller-jurisdiction"
	InDeniedJurisdiction      Reason = "in-denied-jurisdiction"
	NotInAllowedJurisdictions Reason = "not-in-allowed-jurisdictions"
	MissingModel              Reason = "missing-model-identity"
	InDeniedModels            Reason = "in-deniedModels"
	InDeniedUseCases          Reason = "in-deniedUseCases"
	NotInAllowedModels        Reason = "not-in-allowedModels"
	MissingUseCase            Reason = "missing-use-case-with-allowlist"
	NotInAllowedUseCases      Reason = "not-in-allowedUseCases"
	NotAReader                Reason = "not-a-reader"
)

// Decide is FLUID's decision function. An empty tool (a resource read) passes the tool lists.
func (r *Rules) Decide(tool string, c *Caller) Reason {
	switch {
	case tool != "" && (slices.Contains(r.DeniedTools, tool) || lacks(r.AllowedTools, tool)):
		return ToolNotAllowed
	case c.Jurisdiction == "" && (r.AllowedJurisdictions != nil || len(r.DeniedJurisdictions) > 0):
		return MissingJurisdiction
	case slices.Contains(r.DeniedJurisdictions, c.Jurisdiction):
		return InDeniedJurisdiction
	case lacks(r.AllowedJurisdictions, c.Jurisdiction):
		return NotInAllowedJurisdictions
	case c.Model == "" && (r.AllowedModels != nil || len(r.DeniedModels) > 0):
		return MissingModel
	case slices.Contains(r.DeniedModels, c.Model):
		return InDeniedModels
	case c.UseCase != "" && hasUseCase(r.DeniedUseCases, c.UseCase),
		c.UseCase == "" && slices.ContainsFunc(r.DeniedUseCases, c.listsUseCase):
		return InDeniedUseCases
	case lacks(r.AllowedModels, c.Model):
		return NotInAllowedModels
	case c.UseCase == "" && r.AllowedUseCases != nil:
		return MissingUseCase
	case lacks(r.AllowedUseCases, c.UseCase):
		return NotInAllowedUseCases
	}
	return Allowed
}

// listsUseCase keeps a denied use case from passing as one of several.
func (c *Caller) listsUseCase(name string) bool {
	return name != "" && (hasUseCase(c.Attributes["use_case"], name) || hasUseCase(c.Attributes["useCase"], name))
}

// hasUseCase matches the format's own words in any case, which is for denials
// alone: an allowlist admits exactly what it says.
func hasUseCase(list []string, name string) bool {
	return slices.ContainsFunc(list, func(listed string) bool {
		return listed == name || strings.EqualFold(listed, name) && useCases.canonical(name) != ""
	})
}

func lacks(allowlist []string, value string) bool {
	return allowlist != nil && !slices.Contains(allowlist, value)
}

// Digest is FLUID's policyDigest.
func (r *Rules) Digest() string { return digestOf(canonicalJSON(r.record())) }

// rulesRecord is the object that FLUID hashes.
type rulesRecord struct {
	AllowedTools         *[]string `json:"allowedTools"`
	DeniedTools          []string  `json:"deniedTools"`
	AllowedModels        *[]string `json:"allowedModels"`
	DeniedModels         []string  `json:"deniedModels"`
	AllowedUseCases      *[]string `json:"allowedUseCases"`
	DeniedUseCases       []string  `json:"deniedUseCases"`
	AllowedJurisdictions *[]string `json:"allowedCallerJurisdictions,omitzero"`
	DeniedJurisdictions  []string  `json:"deniedCallerJurisdictions,omitempty"`
}

func (r *Rules) record() rulesRecord {
	return rulesRecord{
		allowlist(r.AllowedTools), sortedSet(r.DeniedTools),
		allowlist(r.AllowedModels), sortedSet(r.DeniedModels),
		allowlist(r.AllowedUseCases), sortedSet(r.DeniedUseCases),
		allowlist(r.AllowedJurisdictions), sortedSet(r.DeniedJurisdictions),
	}
}

func allowlist(list []string) *[]string {
	if list == nil {
		return nil
	}
	return new(sortedSet(list))
}

// canonicalJSON is RFC 8785.
func canonicalJSON[T any](record T) []byte {
	// A flag may hold bytes that are not UTF-8.
	data, err := json.Marshal(record, jsontext.AllowInvalidUTF8(true))
	value := jsontext.Value(data)
	if err == nil {
		err = value.Canonicalize()
	}
	if err != nil {
		panic(err) // the records hold only strings, numbers and lists of them
	}
	return value
}

func digestOf(canonical []byte) string { return "jcs-" + sha256Of(canonical) }

func sha256Of(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// WithRules returns a copy of the expose under other lists, for the command line's overrides.
func (e *Expose) WithRules(r Rules) *Expose {
	c := *e
	c.Rules, c.summary = r, &summary{}
	return &c
}

// Decide is Rules.Decide, then the readers gate. It does not allocate.
func (e *Expose) Decide(tool string, c *Caller) Reason {
	if reason := e.Rules.Decide(tool, c); reason != Allowed {
		return reason
	}
	if e.readers != nil && (c.Trust == Authenticated || len(c.principals) > 0) && !e.readers.includes(c) {
		return NotAReader
	}
	return Allowed
}
