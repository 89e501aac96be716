package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/contracts"
)

// Question is what a caller asks of the semantic layer, by name.
type Question struct {
	// Exactly one of Metric and Measure is set.
	Metric, Measure string
	Dimensions      []string
	Filters         []Equality
}

// Equality passes rows in which a dimension or column has a value.
type Equality struct{ Key, Value string }

// Kind is a kind of name in a Question.
type Kind string

// The kinds of name. A filter's key is a Dimension too.
const (
	Metric    Kind = "metric"
	Measure   Kind = "measure"
	Dimension Kind = "dimension"
)

// Error is a question that cannot be answered. Its message quotes no value.
type Error struct {
	Message string
	// Where a name is at fault, Kind and Name say which, and Valid lists the
	// names that the caller could use in its place.
	Kind  Kind
	Name  string
	Valid []string
}

func (e *Error) Error() string { return e.Message }

// unknown reads the same for a name that is hidden and one that does not exist.
func unknown(kind Kind, name string, valid []string) *Error {
	return &Error{Message: fmt.Sprintf("No %s named %q is available to you.", kind, name), Kind: kind, Name: name, Valid: valid}
}

func unusable(kind Kind, name string, why any) *Error {
	return &Error{Message: fmt.Sprintf("The %s %q cannot be used: %v.", kind, name, why), Name: name}
}

// Query is a Question whose names have been found in a view.
type Query struct {
	measure      contracts.Measure
	alias        string
	metricFilter *contracts.Expression
	groups       []contracts.Dimension
	filters      []filter
}

type filter struct {
	contracts.Dimension
	value string
}

// Resolve finds a question's names among a view's semantics and visible columns.
func Resolve(view *contracts.View, columns []string, question Question) (*Query, *Error) {
	q := &Query{}
	if err := q.resolveAggregate(view.Semantics(), question); err != nil {
		return nil, err
	}
	for _, name := range question.Dimensions {
		if slices.ContainsFunc(q.groups, func(d contracts.Dimension) bool { return d.Name == name }) {
			continue
		}
		dimension, err := resolveDimension(view, columns, name)
		if err != nil {
			return nil, err
		}
		q.groups = append(q.groups, dimension)
	}
	for _, equality := range question.Filters {
		dimension, err := resolveDimension(view, columns, equality.Key)
		if err != nil {
			return nil, err
		}
		q.filters = append(q.filters, filter{dimension, equality.Value})
	}
	if q.groupsBy(q.alias) {
		q.alias = q.measure.Name
	}
	if q.groupsBy(q.alias) {
		return nil, unusable(Dimension, q.alias, "the result's value has the same name")
	}
	return q, nil
}

func (q *Query) groupsBy(name string) bool {
	return slices.ContainsFunc(q.groups, func(d contracts.Dimension) bool { return strings.EqualFold(d.Name, name) })
}

func (q *Query) resolveAggregate(s *contracts.Semantics, question Question) *Error {
	if (question.Metric == "") == (question.Measure == "") {
		return &Error{Message: "Give exactly one of metric and measure.", Kind: Metric, Valid: namesOf(s.Metrics, metricName)}
	}
	name := question.Measure
	q.alias = name
	if question.Metric != "" {
		metric, ok := find(s.Metrics, metricName, question.Metric)
		switch {
		case !ok:
			return unknown(Metric, question.Metric, namesOf(s.Metrics, metricName))
		case metric.Type != "simple":
			return unusable(Metric, metric.Name, "only simple metrics are computed, so query the ones that it is made of")
		case metric.Filter != nil && metric.Filter.Err != nil:
			return unusable(Metric, metric.Name, metric.Filter.Err)
		}
		name, q.alias, q.metricFilter = metric.Measure, metric.Name, metric.Filter
	}
	var ok bool
	if q.measure, ok = find(s.Measures, measureName, name); !ok {
		if question.Metric != "" {
			return unusable(Metric, question.Metric, "the contract does not define its measure")
		}
		return unknown(Measure, name, namesOf(s.Measures, measureName))
	}
	return checkMeasure(q.measure)
}

func checkMeasure(m contracts.Measure) *Error {
	switch {
	case m.Expr.Err != nil:
		return unusable(Measure, m.Name, m.Expr.Err)
	case m.NonAdditive != "":
		return unusable(Measure, m.Name, "it has a nonAdditiveDimension, and adding it up across that would give a wrong total")
	case aggregate(m, "") == "":
		return unusable(Measure, m.Name, fmt.Sprintf("the contract gives it the unknown agg %q", m.Agg))
	case m.Agg == "percentile" && !(m.Percentile >= 0 && m.Percentile <= 1):
		return unusable(Measure, m.Name, "its percentile is not between 0 and 1")
	}
	return nil
}

// resolveDimension takes a semantic dimension or, failing that, a column.
func resolveDimension(view *contracts.View, columns []string, name string) (contracts.Dimension, *Error) {
	dimensions := view.Semantics().Dimensions
	if d, ok := find(dimensions, dimensionName, name); ok {
		if d.Expr.Err != nil {
			return d, unusable(Dimension, name, d.Expr.Err)
		}
		return d, nil
	}
	redacted := func(column string) bool { return view.Treatment(column) == contracts.Redacted }
	if slices.Contains(columns, name) && !redacted(name) {
		return contracts.Dimension{Name: name, Expr: contracts.Expression{Column: name}}, nil
	}

	valid := namesOf(dimensions, dimensionName)
	for _, column := range columns {
		if !redacted(column) && !slices.Contains(valid[:len(dimensions)], column) {
			valid = append(valid, column)
		}
	}
	if redacted(name) {
		return contracts.Dimension{}, &Error{
			Message: fmt.Sprintf("The column %q is redacted, so rows cannot be grouped or filtered by it.", name),
			Name:    name,
			Valid:   valid,
		}
	}
	return contracts.Dimension{}, unknown(Dimension, name, valid)
}

func metricName(m contracts.Metric) string       { return m.Name }
func measureName(m contracts.Measure) string     { return m.Name }
func dimensionName(d contracts.Dimension) string { return d.Name }

func find[T any](entries []T, nameOf func(T) string, name string) (found T, ok bool) {
	for _, entry := range entries {
		if nameOf(entry) == name {
			return entry, true
		}
	}
	return found, false
}

func namesOf[T any](entries []T, nameOf func(T) string) []string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = nameOf(entry)
	}
	return names
}
