package datatools

import (
	"context"
	"math"

	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/arguments"
	"github.com/sluice/sluice/gateway/compile"
)

type queryArguments struct {
	exposeArgument
	metric, measure     arguments.Name
	metrics, dimensions arguments.Names
	filters             arguments.Filters
	order               arguments.Ordering
	statementArguments
}

func (a *queryArguments) Fields() []arguments.Field {
	return append([]arguments.Field{
		a.field(),
		{Name: "metric", Description: "One metric.", Value: &a.metric},
		{Name: "measure", Description: "Or one measure.", Value: &a.measure},
		{Name: "metrics", Description: "Or several of either.", Value: &a.metrics},
		{Name: "dimensions", Description: "Dimensions or columns to group by. Also TIME__month (any grain) and ENTITY__DIMENSION.", Value: &a.dimensions},
		{Name: "filters", Description: `Keyed like dimensions: {"a":1,"b":["x",null],"c":{"gte":1,"lt":9},"d":{"not":"x"}}`, Value: &a.filters},
		{Name: "order_by", Description: `Like ["revenue desc"]. Default: largest first.`, Value: &a.order},
	}, a.fields("The most groups to return.")...)
}

func (a *queryArguments) question() compile.Question {
	q := compile.Question{Metric: string(a.metric), Measure: string(a.measure), Metrics: a.metrics, Dimensions: a.dimensions, Order: a.order}
	for _, f := range a.filters {
		q.Filters = append(q.Filters, f.Filter)
	}
	return q
}

func (k kit) query() gateway.Tool {
	return gateway.Typed(gateway.Tool{
		ToolInfo: gateway.ToolInfo{
			Name:        queryTool,
			Description: "Computes metrics from describe over all the rows that you may read.",
			ReadOnly:    true,
		},
		ReadsRows: true,
	}, k.unlisted, func(call *gateway.Call, args *queryArguments) (gateway.Plan, error) {
		e, err := args.find(call)
		if err != nil {
			return gateway.Plan{}, err
		}
		p := &queryPlan{call: call, args: args, entry: e}
		exposes, err := p.plan()
		p.limit = k.clamp(args.limit.Or(math.MaxInt), exposes...)
		return gateway.Plan{Exposes: exposes, Run: p.run}, err
	})
}

type queryPlan struct {
	call  *gateway.Call
	args  *queryArguments
	entry *gateway.Entry
	limit int
	// models has one for each expose that planning has looked at, and entries leads back.
	models  map[*gateway.Entry]*compile.Model
	entries map[*compile.Model]*gateway.Entry
	// query stays nil until the run when only the engine knows the columns.
	query *compile.Query
}

// plan returns the exposes that the query reads.
func (p *queryPlan) plan() ([]*gateway.Entry, error) {
	var read []*compile.Model
	if model := p.model(p.entry); model.Columns == nil {
		read = compile.Reach(model, p.args.question())
	} else if err := p.resolve(); err != nil {
		return []*gateway.Entry{p.entry}, err
	} else {
		read = p.query.Models()
	}
	exposes := make([]*gateway.Entry, len(read))
	for i, model := range read {
		exposes[i] = p.entries[model]
	}
	return exposes, nil
}

func (p *queryPlan) model(e *gateway.Entry) *compile.Model {
	if model := p.models[e]; model != nil {
		return model
	}
	if p.models == nil {
		p.models, p.entries = map[*gateway.Entry]*compile.Model{}, map[*compile.Model]*gateway.Entry{}
	}
	view := p.call.View(e)
	model := &compile.Model{Expose: e.Expose, View: view, Columns: compile.DeclaredColumns(e.Expose, view)}
	model.Related = func() (related []compile.Related) {
		for _, other := range p.call.Related(e) {
			related = append(related, compile.Related{Model: p.model(other), Name: p.call.Name(other), Elsewhere: e.Elsewhere(other)})
		}
		return related
	}
	p.models[e], p.entries[model] = model, e
	return model
}

func (p *queryPlan) resolve() error {
	var fault *compile.Error
	if p.query, fault = compile.Resolve(p.model(p.entry), p.args.question()); fault != nil {
		return p.refuse(fault)
	}
	return nil
}

func (p *queryPlan) run(ctx context.Context, grant *gateway.Grant) (gateway.Answer, error) {
	if p.query == nil {
		p.model(p.entry).Columns = grant.Relations[0].Columns()
		if err := p.resolve(); err != nil {
			return gateway.Answer{}, err
		}
	}
	statement, err := p.query.Compile(grant.Relations, p.limit)
	if err != nil {
		return gateway.Answer{}, err
	}
	t := table{
		exposeID: p.entry.ID, statement: statement, limit: p.limit,
		withLimit: func(n int) *gateway.NextCall {
			smaller := *p.args
			smaller.limit.Set(n)
			return p.call.Suggest(queryTool, &smaller)
		},
	}
	return p.args.answer(ctx, grant, &t)
}
