package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/contracts"
)

const (
	// separator stands between an entity and a dimension, and between a dimension and a grain.
	separator = "__"
	// metricTime stands for the time dimension of the query's measures.
	metricTime = "metric_time"
)

// field is a dimension of one of a query's sources, under the name that the caller gave.
type field struct {
	name      string
	dimension contracts.Dimension
	source    *source
}

// field finds a name among the first source's own, and otherwise through its entities.
func (q *Query) field(name string) (*field, *Error) {
	if i := slices.IndexFunc(q.joined, func(f *field) bool { return f.name == name }); i >= 0 {
		return q.joined[i], nil
	}
	at, rest := q.sources[0], name
	for {
		d, found, err := at.dimension(rest, name)
		if !found && at.parent == nil {
			d, found, err = q.timeOfMeasures(name)
		}
		if err != nil {
			return nil, err
		}
		if found {
			f := &field{name, d, at}
			if at.reads = append(at.reads, &f.dimension.Expr); at.parent != nil {
				q.joined = append(q.joined, f)
			}
			return f, nil
		}
		if at, rest, err = q.follow(at, rest, name); err != nil {
			return nil, err
		}
	}
}

// plain takes a semantic dimension or, failing that, a column.
func (m *Model) plain(name string) (contracts.Dimension, bool) {
	if d := find(m.View.Semantics().Dimensions, dimensionName, name); d != nil {
		return *d, true
	}
	ok := slices.Contains(m.Columns, name) && !m.redacts(name)
	return contracts.Dimension{Name: name, Expr: contracts.Expression{Column: name}}, ok
}

func (m *Model) redacts(column string) bool { return m.View.Treatment(column) == contracts.Redacted }

// dimension finds one of the model's own, with or without a grain. It ends the name that the caller asked for.
func (m *Model) dimension(name, asked string) (d contracts.Dimension, found bool, _ *Error) {
	var stem, grain string
	if d, found = m.plain(name); !found {
		stem, grain = cutGrain(name)
		d, found = m.plain(stem)
		found = found && m.isTime(d)
	}
	if found {
		d, err := atGrain(d, grain, asked)
		return d, true, err
	}
	if m.redacts(name) {
		return d, true, &Error{
			Message: fmt.Sprintf("The column %q is redacted, so rows cannot be grouped or filtered by it.", name),
			Name:    asked,
			Valid:   prefixed(strings.TrimSuffix(asked, name), m.names()),
		}
	}
	return d, false, nil
}

func cutGrain(name string) (stem, grain string) {
	if i := strings.LastIndex(name, separator); i >= 0 && slices.Contains(contracts.Grains, name[i+len(separator):]) {
		return name[:i], name[i+len(separator):]
	}
	return name, ""
}

// atGrain leaves the dimension its declared grain when the caller chose none.
func atGrain(d contracts.Dimension, grain, asked string) (contracts.Dimension, *Error) {
	switch {
	case d.Expr.Err != nil:
		return d, unusable(Dimension, asked, d.Expr.Err)
	case grain == "":
	case !slices.Contains(grainsOf(d), grain):
		err := unusable(Dimension, asked, "the contract's finest grain for it is "+d.Grain)
		stem := strings.TrimSuffix(asked, grain)
		err.Kind, err.Valid, err.Meant = Dimension, prefixed(stem, grainsOf(d)), stem+d.Grain
		return d, err
	default:
		d.Grain = grain
	}
	return d, nil
}

func grainsOf(d contracts.Dimension) []string {
	return contracts.Grains[max(0, slices.Index(contracts.Grains, d.Grain)):]
}

// isTime goes by a column's declared type. Where there is none the engine
// decides, unless the name is an entity's, after which a grain's word is a dimension.
func (m *Model) isTime(d contracts.Dimension) bool {
	if d.Time || d.Expr.SQL != "" {
		return d.Time
	}
	column := find(m.Expose.Columns, func(c contracts.Column) string { return c.Name }, d.Name)
	if column == nil || column.Type == "" {
		return find(m.View.Semantics().Entities, entityName, d.Name) == nil
	}
	declared := strings.ToLower(column.Type)
	return !m.View.Masks(d.Expr) && (strings.HasPrefix(declared, "date") || strings.HasPrefix(declared, "timestamp"))
}

// timeOfMeasures finds metric_time.
func (q *Query) timeOfMeasures(name string) (d contracts.Dimension, found bool, _ *Error) {
	stem, grain := cutGrain(name)
	if stem != metricTime || len(q.aggregates) == 0 {
		return d, false, nil
	}
	time := q.aggregates[0].Time
	d, found = q.sources[0].plain(time)
	if !found || slices.ContainsFunc(q.aggregates, func(a *aggregate) bool { return a.Time != time }) {
		return d, true, unusable(Dimension, name, "the measures do not share an aggTimeDimension that you may use, so name a time dimension")
	}
	d, err := atGrain(d, grain, name)
	return d, true, err
}

// names lists what plain finds.
func (m *Model) names() []string {
	return distinct(append(texts(m.View.Semantics().Dimensions, dimensionName), slices.DeleteFunc(slices.Clone(m.Columns), m.redacts)...))
}

// grainedNames lists each time at each of its grains.
func (m *Model) grainedNames() []string {
	var names []string
	for _, name := range m.names() {
		if d, _ := m.plain(name); m.isTime(d) {
			names = append(names, prefixed(name+separator, grainsOf(d))...)
		}
	}
	return names
}

// unknownDimension offers the model's own names, and those one join away.
func (m *Model) unknownDimension(name, asked string) *Error {
	path := strings.TrimSuffix(asked, name)
	valid, grained := prefixed(path, m.names()), prefixed(path, m.grainedNames())
	unprefixed := ""
	for _, l := range m.links() {
		if l.obstacle != "" {
			continue
		}
		prefix := path + l.entity + separator
		valid, grained = append(valid, prefixed(prefix, l.target.names())...), append(grained, prefixed(prefix, l.target.grainedNames())...)
		if _, found, err := l.target.dimension(name, asked); found && err == nil && unprefixed == "" {
			unprefixed = prefix + name
		}
	}
	err := unknown(Dimension, asked, distinct(valid))
	if err.Meant = unprefixed; err.Meant == "" {
		err.Meant = contracts.Nearest(asked, slices.Concat(err.Valid, grained))
	}
	return err
}

func prefixed(prefix string, names []string) []string {
	return texts(names, func(name string) string { return prefix + name })
}
