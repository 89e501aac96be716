package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/contracts"
)

// Query is a Question whose names have been found in a model.
type Query struct {
	// sources are the exposes that it reads. The first is the one that it was asked of, and each other follows its parent.
	sources []*source
	values  []value
	// aggregates are all those in values.
	aggregates []*aggregate
	// expanded counts the bytes of SQL that formulas have added.
	expanded int
	groups   []*field
	filters  []filter
	// joined are the fields that come from another expose.
	joined []*field
	order  []sortKey
}

type filter struct {
	*field
	conditions []Condition
}

// sortKey's column is counted from 1.
type sortKey struct {
	column     int
	descending bool
}

// Resolve finds a question's names among a model's semantics and visible columns, and those of the models that it is related to.
func Resolve(model *Model, question Question) (*Query, *Error) {
	q := &Query{sources: []*source{{Model: model}}}
	if err := q.resolveValues(question); err != nil {
		return nil, err
	}
	for _, name := range question.Dimensions {
		if slices.ContainsFunc(q.groups, func(f *field) bool { return f.name == name }) {
			continue
		}
		f, err := q.field(name)
		if err != nil {
			return nil, err
		}
		q.groups = append(q.groups, f)
	}
	for _, asked := range question.Filters {
		f, err := q.field(asked.Key)
		if err != nil {
			return nil, err
		}
		q.filters = append(q.filters, filter{f, asked.Conditions})
	}
	if err := q.nameValues(); err != nil {
		return nil, err
	}
	if err := q.resolveOrder(question.Order); err != nil {
		return nil, err
	}
	return q, nil
}

// Reach returns the models that Resolve could read for a question, whatever
// columns the first turns out to have. The first comes first.
func Reach(model *Model, question Question) []*Model {
	q := &Query{sources: []*source{{Model: model}}}
	// A fault is left for Resolve, which knows the columns.
	for _, name := range question.Dimensions {
		_, _ = q.field(name)
	}
	for _, asked := range question.Filters {
		_, _ = q.field(asked.Key)
	}
	return q.Models()
}

// Models returns the models that the query reads, each once, and first the one that it was asked of.
func (q *Query) Models() []*Model {
	models := make([]*Model, 0, len(q.sources))
	for _, s := range q.sources {
		if !slices.Contains(models, s.Model) {
			models = append(models, s.Model)
		}
	}
	return models
}

// nameValues gives a simple metric its measure's name when a dimension has its own, as FLUID does.
func (q *Query) nameValues() *Error {
	groupsBy := func(name string) bool {
		return slices.ContainsFunc(q.groups, func(f *field) bool { return strings.EqualFold(f.name, name) })
	}
	for i, v := range q.values {
		if !groupsBy(v.name) {
			continue
		}
		if v.measure == "" || groupsBy(v.measure) || slices.Contains(q.columns(), v.measure) {
			return unusable(Dimension, v.name, "a value in the result has the same name")
		}
		q.values[i].name = v.measure
	}
	return nil
}

func (q *Query) columns() []string {
	columns := make([]string, 0, len(q.groups)+len(q.values))
	for _, f := range q.groups {
		columns = append(columns, f.name)
	}
	for _, v := range q.values {
		columns = append(columns, v.name)
	}
	return columns
}

// resolveOrder ends every order with the dimensions, so that ties fall the same way each time.
func (q *Query) resolveOrder(asked []Order) *Error {
	add := func(column int, descending bool) {
		if !slices.ContainsFunc(q.order, func(k sortKey) bool { return k.column == column }) {
			q.order = append(q.order, sortKey{column, descending})
		}
	}
	for _, order := range asked {
		columns := q.columns()
		i := slices.Index(columns, order.Name)
		if i < 0 {
			err := unknown(Sorted, order.Name, columns)
			err.Message = fmt.Sprintf("The result has no column %q to order by.", order.Name)
			return err
		}
		add(i+1, order.Descending)
	}
	if len(asked) == 0 {
		add(len(q.groups)+1, true)
	}
	for i := range q.groups {
		add(i+1, false)
	}
	return nil
}

func metricName(m contracts.Metric) string       { return m.Name }
func measureName(m contracts.Measure) string     { return m.Name }
func dimensionName(d contracts.Dimension) string { return d.Name }
func entityName(e contracts.Entity) string       { return e.Name }

// find returns nil when no entry has the name.
func find[T any](entries []T, nameOf func(T) string, name string) *T {
	for i := range entries {
		if nameOf(entries[i]) == name {
			return &entries[i]
		}
	}
	return nil
}

// texts makes a text of each item.
func texts[T any](items []T, textOf func(T) string) []string {
	made := make([]string, len(items))
	for i, item := range items {
		made[i] = textOf(item)
	}
	return made
}

// distinct drops the names that came before.
func distinct(names []string) []string {
	seen := make(map[string]bool, len(names))
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}
