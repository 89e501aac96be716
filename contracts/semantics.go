package contracts

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/contracts/internal/document"
	"github.com/sluice/sluice/contracts/internal/sqltext"
)

// Semantics is an expose's semantic model. Names are case-sensitive, and of
// two entries with one name only the last is kept.
type Semantics struct {
	Dimensions []Dimension
	Measures   []Measure
	Metrics    []Metric
}

// Dimension is something to group or filter by.
type Dimension struct {
	Name string
	Expr Expression
	// Grain is minute, hour, day, week, month, quarter or year for a time
	// dimension that is truncated, and otherwise empty.
	Grain string
}

// Measure is an aggregate over an expression.
type Measure struct {
	Name string
	// Agg is in lower case. It may be a name that the format does not have,
	// because a faulty measure fails when it is used, not at start-up.
	Agg  string
	Expr Expression
	// Percentile and Discrete apply when Agg is "percentile".
	// Percentile is as written, so it may lie outside [0, 1]; it is -1 when that was not a number.
	Percentile float64
	Discrete   bool
	// NonAdditive is nonAdditiveDimension.name, or empty.
	NonAdditive string
}

// Metric is a named calculation. A measure with createMetric yields one too.
type Metric struct {
	Name string
	// Type is "simple", "derived" or "ratio".
	Type    string
	Measure string
	// Filter is nil when the metric has none.
	Filter *Expression
	// Inputs are the metrics or measures that a derived or ratio metric is made of.
	Inputs []string
}

// readSemantics never fails: the model carries no rule, so a faulty entry fails when it is used.
func (e *Expose) readSemantics(n *document.Node) Semantics {
	var s Semantics
	for _, item := range lastByName(n.Get("dimensions").Items()) {
		d := Dimension{Name: nameOf(item), Expr: e.entryExpression(item, false)}
		if lowerWord(item.Get("type")) == "time" {
			d.Grain = grainOf(lowerWord(item.Get("typeParams", "timeGranularity")))
		}
		s.Dimensions = append(s.Dimensions, d)
	}
	named := map[string]bool{}
	for _, item := range lastByName(n.Get("metrics").Items()) {
		s.Metrics = append(s.Metrics, e.readMetric(item))
		named[nameOf(item)] = true
	}
	for _, item := range lastByName(n.Get("measures").Items()) {
		m := e.readMeasure(item)
		s.Measures = append(s.Measures, m)
		if item.Get("createMetric").AsBool().IsTrue() && !named[m.Name] {
			s.Metrics = append(s.Metrics, Metric{Name: m.Name, Type: "simple", Measure: m.Name})
		}
	}
	return s
}

func nameOf(n *document.Node) string { return n.Get("name").Scalar() }

// lastByName drops the entries that have no name, or whose name comes again.
func lastByName(items []*document.Node) []*document.Node {
	seen := map[string]bool{"": true}
	var kept []*document.Node
	for _, item := range slices.Backward(items) {
		if name := nameOf(item); !seen[name] {
			seen[name] = true
			kept = append(kept, item)
		}
	}
	slices.Reverse(kept)
	return kept
}

func (e *Expose) readMeasure(n *document.Node) Measure {
	m := Measure{
		Name:        nameOf(n),
		Agg:         lowerWord(n.Get("agg")),
		Percentile:  0.5,
		Discrete:    n.Get("aggParams", "useDiscretePercentile").AsBool().IsTrue(),
		NonAdditive: nameOf(n.Get("nonAdditiveDimension")),
	}
	m.Expr = e.entryExpression(n, m.Agg == "count")
	if p := n.Get("aggParams", "percentile"); p.IsSet() {
		var err error
		if m.Percentile, err = strconv.ParseFloat(p.Scalar(), 64); err != nil || math.IsNaN(m.Percentile) {
			m.Percentile = -1
		}
	}
	return m
}

func (e *Expose) readMetric(n *document.Node) Metric {
	m := Metric{Name: nameOf(n), Type: cmp.Or(lowerWord(n.Get("type")), "simple"), Measure: n.Get("measure").Scalar()}
	if filter := n.Get("filter"); filter.IsSet() && (!filter.IsScalar() || strings.TrimSpace(filter.Text) != "") {
		m.Filter = new(e.semanticExpression(filter))
	}
	if m.Type == "simple" {
		return m
	}
	m.Inputs = slices.Concat(n.Get("inputMetrics").Scalars(), n.Get("numerator").Scalars(), n.Get("denominator").Scalars())
	if formula, err := sqltext.Parse(n.Get("expr").Scalar(), e.syntax()); err == nil {
		m.Inputs = append(m.Inputs, formula.Columns()...)
	}
	m.Inputs = sortedSet(m.Inputs)
	return m
}

var grains = map[string]string{
	"minute": "minute", "minutely": "minute", "min": "minute",
	"s": "minute", "ms": "minute", "sec": "minute", "second": "minute", "millisecond": "minute",
	"hour": "hour", "hourly": "hour", "hr": "hour",
	"day": "day", "daily": "day",
	"week": "week", "weekly": "week",
	"month": "month", "monthly": "month",
	"quarter": "quarter", "quarterly": "quarter",
	"year": "year", "yearly": "year",
}

// grainOf returns "" for a word that is no grain.
func grainOf(word string) string {
	word = strings.TrimSuffix(strings.TrimPrefix(word, "per "), " grain")
	return cmp.Or(grains[word], grains[strings.TrimSuffix(word, "s")])
}
