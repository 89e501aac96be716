package datatools

import (
	"context"
	"math"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/arguments"
	"github.com/sluice/sluice/gateway/compile"
)

type queryArguments struct {
	exposeArgument
	metric, measure arguments.Name
	dimensions      arguments.Names
	filters         arguments.Filters
	statementArguments
}

func (a *queryArguments) Fields() []arguments.Field {
	return append([]arguments.Field{
		a.field(),
		{Name: "metric", Description: "A metric from describe. Give this or measure.", Value: &a.metric},
		{Name: "measure", Description: "A measure from describe. Give this or metric.", Value: &a.measure},
		{Name: "dimensions", Description: "Dimensions or columns to group by.", Value: &a.dimensions},
		{Name: "filters", Description: `Dimensions or columns, each with the value that it must equal: {"country":"DE"}.`, Value: &a.filters},
	}, a.fields("The most groups to return, largest first. The server caps it.")...)
}

func (a *queryArguments) question() compile.Question {
	q := compile.Question{Metric: string(a.metric), Measure: string(a.measure), Dimensions: a.dimensions}
	for _, f := range a.filters {
		q.Filters = append(q.Filters, compile.Equality{Key: f.Key, Value: f.Value})
	}
	return q
}

func (k kit) query() gateway.Tool {
	return gateway.Typed(gateway.Tool{
		ToolInfo: gateway.ToolInfo{
			Name:        queryTool,
			Description: "Computes one metric or measure over all the rows that you may read, optionally grouped and filtered.",
			ReadOnly:    true,
		},
		ReadsRows: true,
	}, k.unlisted, func(call *gateway.Call, args *queryArguments) (gateway.Plan, error) {
		e, err := args.find(call)
		if err != nil {
			return gateway.Plan{}, err
		}
		p := &queryPlan{call: call, args: args, entry: e, view: call.View(e), limit: k.clamp(args.limit.Or(math.MaxInt), e)}
		if columns := compile.DeclaredColumns(p.entry.Expose, p.view); columns != nil {
			err = p.resolve(columns)
		}
		return gateway.Plan{Exposes: []*gateway.Entry{e}, Run: p.run}, err
	})
}

type queryPlan struct {
	call  *gateway.Call
	args  *queryArguments
	entry *gateway.Entry
	view  *contracts.View
	limit int
	// query stays nil until the run when only the engine knows the columns.
	query *compile.Query
}

func (p *queryPlan) resolve(columns []string) error {
	var fault *compile.Error
	if p.query, fault = compile.Resolve(p.view, columns, p.args.question()); fault != nil {
		return p.refuse(fault, columns)
	}
	return nil
}

func (p *queryPlan) run(ctx context.Context, grant *gateway.Grant) (gateway.Answer, error) {
	relation := grant.Relations[0]
	if p.query == nil {
		if err := p.resolve(relation.Columns()); err != nil {
			return gateway.Answer{}, err
		}
	}
	statement, err := p.query.Compile(relation, p.limit)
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
