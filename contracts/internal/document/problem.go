package document

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// The causes that callers tell apart with errors.Is.
var (
	ErrNoContract    = errors.New("no such contract")
	ErrUnresolvedRef = errors.New("unresolvable $ref")
)

// Problem is one fault, with its place.
type Problem struct {
	File    string
	Line    int // zero when the fault is the whole file's
	Message string
	cause   error
}

func (p Problem) Error() string {
	if p.Line == 0 {
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

func (p Problem) Unwrap() error { return p.cause }

// Problemf describes a fault at a node that was read from a file.
func (n *Node) Problemf(format string, args ...any) Problem {
	return Problem{File: *n.file, Line: int(n.line), Message: fmt.Sprintf(format, args...)}
}

const maxProblems = 100

// Problems gathers faults so that one run reports them all.
type Problems struct {
	list []Problem
}

// Addf records a fault at n, once however many aliases lead there.
func (ps *Problems) Addf(n *Node, format string, args ...any) {
	if !ps.Full() {
		ps.add(n.Problemf(format, args...))
	}
}

func (ps *Problems) add(p Problem) {
	if !ps.Full() && !slices.Contains(ps.list, p) {
		ps.list = append(ps.list, p)
	}
}

// Full reports that further faults would be dropped.
func (ps *Problems) Full() bool { return len(ps.list) >= maxProblems }

// Err joins the faults, one a line, in the order of their places. It is nil when there are none.
func (ps *Problems) Err() error {
	slices.SortStableFunc(ps.list, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	var errs []error
	for _, p := range ps.list {
		errs = append(errs, p)
	}
	if ps.Full() {
		errs = append(errs, fmt.Errorf("stopped after %d problems", maxProblems))
	}
	return errors.Join(errs...)
}
