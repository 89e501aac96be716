package datatools

import (
	"context"
	"strconv"

	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/arguments"
	"github.com/sluice/sluice/gateway/compile"
)

const defaultSampleRows = 10

type sampleArguments struct {
	exposeArgument
	rowArguments
}

func (a *sampleArguments) Fields() []arguments.Field {
	return []arguments.Field{a.field(), a.limitField("How many rows. The default is 10, and the server caps it."), a.formatField()}
}

func (k kit) sample() gateway.Tool {
	return gateway.Typed(gateway.Tool{
		ToolInfo: gateway.ToolInfo{
			Name:        sampleTool,
			Description: "Returns a few rows, in no particular order, to show what the data looks like. Do not compute totals from them.",
			ReadOnly:    true,
		},
		ReadsRows: true,
	}, k.unlisted, func(call *gateway.Call, args *sampleArguments) (gateway.Plan, error) {
		e, err := args.find(call)
		if err != nil {
			return gateway.Plan{}, err
		}
		return gateway.Plan{Exposes: []*gateway.Entry{e}, Run: func(ctx context.Context, grant *gateway.Grant) (gateway.Answer, error) {
			requested := args.limit.Or(defaultSampleRows)
			limit := k.clamp(requested, e)
			statement, err := compile.Sample(grant.Relations[0], limit)
			if err != nil {
				return gateway.Answer{}, err
			}
			t := table{
				exposeID: e.ID, statement: statement, limit: limit, arrays: args.format.Arrays,
				ending: []byte(`,"requestedLimit":` + strconv.Itoa(requested) + `,"effectiveLimit":` + strconv.Itoa(limit)),
				withLimit: func(n int) *gateway.NextCall {
					smaller := *args
					smaller.limit.Set(n)
					return call.Suggest(sampleTool, &smaller)
				},
			}
			return t.answer(ctx, grant)
		}}, nil
	})
}
