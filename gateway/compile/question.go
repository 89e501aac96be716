package compile

import (
	"fmt"

	"github.com/sluice/sluice/contracts"
)

// Question is what a caller asks of the semantic layer, by name.
type Question struct {
	// Exactly one of Metric, Measure and Metrics is set. Each of Metrics is a metric or, failing that, a measure.
	Metric, Measure string
	Metrics         []string
	Dimensions      []string
	Filters         []Filter
	Order           []Order
}

// Filter passes the rows in which a dimension or column meets all of its conditions.
type Filter struct {
	Key        string
	Conditions []Condition
}

// Condition is one test of a value.
type Condition struct {
	Operator Operator
	// Values are texts for the engine to read: any number for In, and one for a bound.
	Values []string
	// Null lets In pass a null too.
	Null bool
	// Negated are the conditions of a Not.
	Negated []Condition
}

// Operator is a kind of Condition.
type Operator string

// The operators. Not passes exactly the rows that its conditions, taken together, do not: nulls too.
const (
	In      Operator = "IN"
	Not     Operator = "NOT"
	Above   Operator = ">"
	AtLeast Operator = ">="
	Below   Operator = "<"
	AtMost  Operator = "<="
)

// Order sorts by one of the result's columns.
type Order struct {
	Name       string
	Descending bool
}

// Kind is a kind of name in a Question.
type Kind string

// The kinds of name. A filter's key is a Dimension too.
const (
	Metric    Kind = "metric"
	Measure   Kind = "measure"
	Dimension Kind = "dimension"
	Sorted    Kind = "column of the result"
)

// Error is a question that cannot be answered. Its message quotes no value.
type Error struct {
	Message string
	// Where a name is at fault, Kind and Name say which, and Valid lists the
	// names that the caller could use in its place.
	Kind  Kind
	Name  string
	Valid []string
	// Meant is the name that Name was probably meant to be, if there is one.
	Meant string
}

func (e *Error) Error() string { return e.Message }

// unknown reads the same for a name that is hidden and one that does not exist.
func unknown(kind Kind, name string, valid []string) *Error {
	return &Error{
		Message: fmt.Sprintf("No %s named %q is available to you.", kind, name),
		Kind:    kind, Name: name, Valid: valid, Meant: contracts.Nearest(name, valid),
	}
}

func unusable(kind Kind, name string, why any) *Error {
	return &Error{Message: fmt.Sprintf("The %s %q cannot be used: %v.", kind, name, why), Name: name}
}
