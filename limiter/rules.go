package limiter

import (
	"errors"
	"math"
)

// ErrNegative is the error for a charge, or a need, of fewer than zero tokens.
var ErrNegative = errors.New("limiter: a number of tokens is negative; Refund gives tokens back")

// Validate returns ErrNegative if a charge would add to its budget.
func Validate(charges []Charge) error {
	for _, charge := range charges {
		if charge.Tokens < 0 {
			return ErrNegative
		}
	}
	return nil
}

// Total is what valid charges spend from one budget, which they may name more than once.
func Total(charges []Charge, key string) int64 {
	var total int64
	for _, charge := range charges {
		if charge.Key == key {
			total += min(charge.Tokens, math.MaxInt64-total)
		}
	}
	return total
}

// Heeds is false for a report that can change no breaker, as nearly all are.
func (b Breaker) Heeds(admitted Verdict, outcome Outcome) bool {
	return b.Threshold > 0 && (admitted.Probe || outcome == Outage)
}
