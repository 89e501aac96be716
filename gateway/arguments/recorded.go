package arguments

import (
	"regexp"
	"strings"
)

// Models sometimes put a whole condition where a name belongs, value and all,
// as in {"country = 'DE'": true}. A record keeps no such name.

const inPlaceOfCondition = "<condition>"

func holdsCondition(name string) bool { return strings.ContainsAny(name, `'"=<>`) }

func recordedName(name string, shapeOnly bool) string {
	if shapeOnly && holdsCondition(name) {
		return inPlaceOfCondition
	}
	return name
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// RecordedMessage is a refusal's message without any such name that it quotes.
func RecordedMessage(message string) string {
	return quoted.ReplaceAllStringFunc(message, func(name string) string {
		return `"` + recordedName(name[1:len(name)-1], true) + `"`
	})
}
