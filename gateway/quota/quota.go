// Package quota holds the limits that an operator adds to the contracts' own. It is pure.
package quota

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/limiter"
)

// each selects every name, and gives each a count of its own.
const each = "*"

// Rule is one entry of a limits file. A selector that is left out takes in
// every call, in one count.
type Rule struct {
	Subject string `yaml:"subject"`
	Tenant  string `yaml:"tenant"`
	Model   string `yaml:"model"`
	Tool    string `yaml:"tool"`
	Expose  string `yaml:"expose"`

	Calls           int64   `yaml:"calls"`
	WindowSeconds   float64 `yaml:"windowSeconds"`
	MaxTokensPerDay int64   `yaml:"maxTokensPerDay"`
}

// Rules all apply at once: one for a name does not replace one for each.
type Rules []Rule

// Call is what a rule selects by.
type Call struct {
	// Subject and Tenant are empty unless they are verified.
	Subject, Tenant string
	Model           string
	// Verified is false when the Model is the client's own word.
	Verified bool
	Tool     string
}

// Expose names an expose. The zero value stands for the call as a whole.
type Expose struct{ Product, ID string }

// Selects reports whether the rule is about an expose.
func (r *Rule) Selects(e Expose) bool {
	return r.Expose == each || r.Expose == e.ID || r.Expose == e.Product+"."+e.ID
}

// scope returns the name of the count that a call falls in under a rule, if it
// does. A name depends on the selectors alone, so a count outlasts a change of its limit.
func (r *Rule) scope(c Call, e Expose) (string, bool) {
	if (r.Expose == "") != (e == Expose{}) {
		return "", false
	}
	expose := e.Product + "." + e.ID
	if r.Expose == e.ID {
		expose = e.ID
	}
	// A caller who picks its own model could pick a new one for each call.
	if r.Model == each && !c.Verified {
		c.Model = ""
	}
	var scope strings.Builder
	for _, s := range [...]struct{ key, selector, value string }{
		{"subject", r.Subject, c.Subject}, {"tenant", r.Tenant, c.Tenant}, {"model", r.Model, c.Model},
		{"tool", r.Tool, c.Tool}, {"expose", r.Expose, expose},
	} {
		switch s.selector {
		case "":
		case each:
			scope.WriteString(" each " + s.key + "=" + url.QueryEscape(s.value))
		case s.value:
			scope.WriteString(" " + s.key + "=" + url.QueryEscape(s.value))
		default:
			return "", false
		}
	}
	return keyPrefix + scope.String(), true
}

const keyPrefix = "quota"

// Scope says in words whose count a key is. It is empty for a key that is not a rule's.
func Scope(key string) string {
	key, _, _ = strings.Cut(key, "|")
	scope, ours := strings.CutPrefix(key, keyPrefix)
	switch {
	case !ours:
		return ""
	case scope == "":
		return "the whole gateway"
	default:
		return strings.ReplaceAll(scope, " each", "")[1:]
	}
}

// AppendRates adds the rates of the call as a whole, or those of one expose that it reads.
func (rules Rules) AppendRates(rates []limiter.Rate, c Call, e Expose) []limiter.Rate {
	for i := range rules {
		r := &rules[i]
		if r.Calls == 0 {
			continue
		}
		key, applies := r.scope(c, e)
		window := time.Duration(r.WindowSeconds * float64(time.Second))
		rate := limiter.Rate{Key: key + "|" + window.String(), Limit: r.Calls, Window: window}
		if applies && !slices.Contains(rates, rate) {
			rates = append(rates, rate)
		}
	}
	return rates
}

// Budgets returns the budgets of the call as a whole, or those of one expose that it reads.
func (rules Rules) Budgets(c Call, e Expose) []limiter.Budget {
	var budgets []limiter.Budget
	for i := range rules {
		if r := &rules[i]; r.MaxTokensPerDay > 0 {
			if key, applies := r.scope(c, e); applies {
				budgets = append(budgets, limiter.Budget{Key: key, Limit: r.MaxTokensPerDay})
			}
		}
	}
	return budgets
}
