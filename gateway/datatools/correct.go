package datatools

import (
	"slices"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/arguments"
	"github.com/sluice/sluice/gateway/compile"
)

// maxCorrections bounds the work spent on a query full of wrong names.
const maxCorrections = 5

// refuse words a query's fault, with the query that was probably meant.
func (p *queryPlan) refuse(fault *compile.Error, columns []string) *gateway.Refusal {
	r := gateway.Refuse(gateway.QueryValidationError, fault.Message+listing(fault.Valid))
	r.FoundToken = fault.Name
	if corrected := p.corrected(fault, columns); corrected != nil {
		r.NextCall = p.call.Suggest(queryTool, corrected)
		r.Instructions = []string{"Make the next_call if it asks what you meant; otherwise choose among the valid names."}
	} else {
		r.NextCall = suggestDescribe(p.call, p.entry)
		r.Instructions = []string{"Choose among the metrics, measures, dimensions and columns that describe lists, and call again."}
	}
	return r
}

func listing(valid []string) string {
	if len(valid) == 0 {
		return ""
	}
	return " Valid names: " + gateway.Listing(valid) + "."
}

// corrected returns arguments that resolve, or nil when none are near enough.
func (p *queryPlan) corrected(fault *compile.Error, columns []string) *queryArguments {
	args := *p.args
	args.dimensions, args.filters = slices.Clone(args.dimensions), slices.Clone(args.filters)
	for range maxCorrections {
		if fault.Name == "" || !args.correct(fault, p.view.Semantics()) {
			return nil
		}
		if _, fault = compile.Resolve(p.view, columns, args.question()); fault == nil {
			return &args
		}
	}
	return nil
}

// correct replaces the name at fault, and reports whether it could.
func (a *queryArguments) correct(fault *compile.Error, s *contracts.Semantics) bool {
	isMetric := slices.ContainsFunc(s.Metrics, func(m contracts.Metric) bool { return m.Name == fault.Name })
	isMeasure := slices.ContainsFunc(s.Measures, func(m contracts.Measure) bool { return m.Name == fault.Name })
	if fault.Kind == compile.Metric && isMeasure || fault.Kind == compile.Measure && isMetric {
		a.metric, a.measure = a.measure, a.metric
		return true
	}
	near := contracts.Nearest(fault.Name, fault.Valid)
	if near == "" {
		return false
	}
	switch fault.Kind {
	case compile.Metric:
		a.metric.Set(near)
	case compile.Measure:
		a.measure.Set(near)
	case compile.Dimension:
		return a.renameDimension(fault.Name, near)
	default:
		return false
	}
	return true
}

func (a *queryArguments) renameDimension(from, to string) bool {
	for i, name := range a.dimensions {
		if name == from {
			a.dimensions[i] = to
		}
	}
	position := func(key string) int {
		return slices.IndexFunc(a.filters, func(f arguments.Filter) bool { return f.Key == key })
	}
	if i := position(from); i >= 0 {
		if position(to) >= 0 {
			return false // one of the two filters would be lost
		}
		a.filters[i].Key = to
	}
	return true
}
