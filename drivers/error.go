package drivers

import (
	"errors"
	"fmt"
)

// Class says whose fault a failure is, which decides what the caller is told
// and whether the breaker counts it.
type Class uint8

const (
	// Failed is a statement that the engine could not run for another reason.
	Failed Class = iota
	// Invalid is a statement or an argument that the engine rejects.
	Invalid
	// Timeout is a statement that the engine stopped for taking too long.
	Timeout
	// Unavailable is an engine that cannot be reached or signed in to. Only
	// this class opens the breaker.
	Unavailable
	// TooLarge is a row beyond MaxRowBytes, or a statement beyond the engine's memory.
	TooLarge
	// Missing is a file or table that does not exist.
	Missing
	// BadSource is a binding that cannot be served, or a file that cannot be
	// read as its contract declares.
	BadSource
)

// Error is a failure in our own words. The engine's text is not kept, because
// it can quote hidden values and credentials.
type Error struct {
	Class Class
	// Message is safe to show to the caller, to log and to record. It may name
	// a file, a column, a variable or an engine's error code, never a value.
	Message string
	// Column is set when Message is about one column of a source. A caller from
	// whom that column is hidden must be shown Unnamed instead.
	Column, Unnamed string
	// OneRow tells a TooLarge row, which exists, from a statement that ran out of room.
	OneRow bool
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an *Error. Its arguments must be as safe to show as a Message.
func Errorf(class Class, format string, args ...any) error {
	return &Error{Class: class, Message: fmt.Sprintf(format, args...)}
}

// HasClass reports whether err is an *Error of the class.
func HasClass(err error, class Class) bool {
	ours, ok := errors.AsType[*Error](err)
	return ok && ours.Class == class
}

// RowTooLarge is the error for a row beyond Statement.MaxRowBytes.
func RowTooLarge(limit int) error {
	return &Error{Class: TooLarge, OneRow: true, Message: fmt.Sprintf("a row of the result is larger than %d bytes: select fewer columns, or part of the long one", limit)}
}

// Failures that every engine words alike.
var (
	ErrNotSelect = Errorf(Invalid, "only a single SELECT that changes nothing can be run")
	ErrTimeout   = Errorf(Timeout, "the statement ran past its time limit and was stopped")
	ErrClosed    = Errorf(Unavailable, "the driver is closed")
	ErrNoRow     = Errorf(Failed, "a value was read while the result had no current row")
)
