package contracts

import (
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that word was probably meant to be, or "".
func Nearest(word string, candidates []string) string {
	const maxLength = 256 // the distance is quadratic, and word may be a caller's
	if len(word) > maxLength {
		return ""
	}
	word = foldKey(word)
	best, bestDistance := "", max(1, len(word)/3)+1
	for _, candidate := range candidates {
		if d := distance(word, foldKey(candidate), bestDistance); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// isTypo is stricter than Nearest, because its answer refuses a contract instead of wording a hint.
func isTypo(word, name string) bool {
	word, name = foldKey(word), foldKey(name)
	allowed := 2
	switch {
	case len(name) <= 3:
		allowed = 0
	case len(name) <= 8:
		allowed = 1
	}
	return distance(word, name, allowed+1) <= allowed
}

// distance counts the edits from a to b, taking two swapped letters as one. It may stop at limit.
func distance(a, b string, limit int) int {
	if max(len(a)-len(b), len(b)-len(a)) >= limit {
		return limit
	}
	if len(a) == len(b) {
		i := 0
		for i < len(a) && a[i] == b[i] {
			i++
		}
		if i+1 < len(a) && a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:] {
			return 1
		}
	}
	return levenshtein.ComputeDistance(a, b)
}

// foldKey drops the differences between agentPolicy, agent_policy and Agent-Policy,
// and the invisible characters that pasting brings.
func foldKey(name string) string {
	return strings.ToLower(strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name))
}
