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
func (p *queryPlan) refuse(fault *compile.Error) *gateway.Refusal {
	r := gateway.Refuse(gateway.QueryValidationError, fault.Message+listing(fault.Valid))
	r.FoundToken = fault.Name
	if corrected := p.corrected(fault); corrected != nil {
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
func (p *queryPlan) corrected(fault *compile.Error) *queryArguments {
	args, model := *p.args, p.model(p.entry)
	args.metrics, args.dimensions = slices.Clone(args.metrics), slices.Clone(args.dimensions)
	args.filters, args.order = slices.Clone(args.filters), slices.Clone(args.order)
	for range maxCorrections {
		if fault.Name == "" || !args.correct(fault, model.View.Semantics()) {
			return nil
		}
		if _, fault = compile.Resolve(model, args.question()); fault == nil {
			return &args
		}
	}
	return nil
}

// correct replaces the name at fault, and reports whether it could.
func (a *queryArguments) correct(fault *compile.Error, s *contracts.Semantics) bool {
	from, to := fault.Name, fault.Meant
	isMetric := slices.ContainsFunc(s.Metrics, func(m contracts.Metric) bool { return m.Name == from })
	isMeasure := slices.ContainsFunc(s.Measures, func(m contracts.Measure) bool { return m.Name == from })
	switch {
	case fault.Kind == compile.Metric && isMeasure || fault.Kind == compile.Measure && isMetric:
		a.metric, a.measure = a.measure, a.metric
		return true
	case to == "":
		return false
	case fault.Kind == compile.Metric && len(a.metrics) > 0:
		rename(a.metrics, from, to)
	case fault.Kind == compile.Metric:
		a.metric.Set(to)
	case fault.Kind == compile.Measure:
		a.measure.Set(to)
	case fault.Kind == compile.Dimension:
		rename(a.dimensions, from, to)
		if !a.renameFilter(from, to) {
			return false
		}
	}
	for i, order := range a.order {
		if order.Name == from {
			a.order[i].Name = to
		}
	}
	return true
}

func rename(names []string, from, to string) {
	for i, name := range names {
		if name == from {
			names[i] = to
		}
	}
}

func (a *queryArguments) renameFilter(from, to string) bool {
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
