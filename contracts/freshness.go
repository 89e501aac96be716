package contracts

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/contracts/internal/document"
)

// Freshness is how old a contract promises that its data is at most. The zero value promises nothing.
type Freshness struct {
	// Written is the promise in the contract's words, such as PT6H.
	Written string
	MaxAge  time.Duration
}

// Freshness returns the strictest of the expose's promises. One that is not a duration promises nothing.
func (e *Expose) Freshness() Freshness {
	promises := []*document.Node{e.node.Get("qos", "freshnessSLO")}
	for _, rule := range e.node.Get("contract", "dq", "rules").Items() {
		if lowerWord(rule.Get("type")) == "freshness" {
			promises = append(promises, rule.Get("window"))
		}
	}
	on := func(n *document.Node) bool { return n.Get("enabled").AsBool().Scalar() != "false" }
	if defaults := e.node.Get("observability", "defaultSLIs"); on(defaults) && on(defaults.Get("freshness")) {
		promises = append(promises, defaults.Get("freshness", "threshold"))
	}
	var strictest Freshness
	for _, promise := range promises {
		written := strings.TrimSpace(promise.Scalar())
		if age := parseAge(written); age > 0 && (strictest.MaxAge == 0 || age < strictest.MaxAge) {
			strictest = Freshness{written, age}
		}
	}
	return strictest
}

const oneDay = 24 * time.Hour

var (
	isoDuration = regexp.MustCompile(strings.ReplaceAll(`^P(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?$`, "#", `(\d+(?:\.\d+)?)`))
	// A year and a month are taken at their longest, so that data is never called stale too soon.
	isoUnits = []time.Duration{366 * oneDay, 31 * oneDay, 7 * oneDay, oneDay, time.Hour, time.Minute, time.Second}
)

// parseAge reads an ISO 8601 duration, or one such as 90m or 6h. It is zero for anything else.
func parseAge(text string) time.Duration {
	amounts := isoDuration.FindStringSubmatch(strings.ToUpper(text))
	if amounts == nil {
		age, _ := time.ParseDuration(text)
		return age
	}
	var age float64
	for i, unit := range isoUnits {
		amount, _ := strconv.ParseFloat(amounts[i+1], 64) // absent is zero
		age += amount * float64(unit)
	}
	return time.Duration(min(age, 1<<62))
}
