package sqlguard

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Error is a refused statement. Message and Fix quote none of its literals.
type Error struct {
	Message string
	// Fix says what to write instead.
	Fix string
	// Token is what was found at Position, which counts characters from 1.
	// Position is zero when the fault has no one place.
	Token    string
	Position int
	// Corrected is the statement with the token replaced by what was probably
	// meant, or empty. It may have further faults.
	Corrected string
}

func (e *Error) Error() string { return e.Message }

const (
	nowhere = -1
	// These bound what is echoed of a statement, in bytes.
	maxToken, maxMessage = 128, 512
)

func clip(text string, size int) string { return strings.ToValidUTF8(text[:min(len(text), size)], "") }

func errorAt(sql string, offset int, fix, format string, args ...any) *Error {
	e := &Error{Message: clip(fmt.Sprintf(format, args...), maxMessage), Fix: fix}
	if offset >= 0 && offset <= len(sql) {
		e.Token = clip(tokenAt(sql, offset), maxToken)
		e.Position = utf8.RuneCountInString(sql[:offset]) + 1
	}
	return e
}

// caught ends a walk that was left by a panic with an *Error. The walks recurse
// through dozens of functions, none of which can do anything about a refusal.
func caught(fault **Error) {
	if r := recover(); r != nil {
		e, ours := r.(*Error)
		if !ours {
			panic(r)
		}
		*fault = e
	}
}
