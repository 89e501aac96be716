package datatools

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/arguments"
	"github.com/sluice/sluice/gateway/compile"
)

const defaultSampleRows = 10

type sampleArguments struct{ rowArguments }

func (a *sampleArguments) Fields() []arguments.Field {
	return a.fields("How many rows. The default is 10, and the server caps it.")
}

func sample(rows rowCap) gateway.Tool {
	return gateway.Typed(gateway.Tool{
		ToolInfo: gateway.ToolInfo{
			Name:        sampleTool,
			Description: "Returns a few rows, in no particular order, to show what the data looks like. Do not compute totals from them.",
			ReadOnly:    true,
		},
		ReadsRows: true,
	}, func(call *gateway.Call, args *sampleArguments) (gateway.Plan, error) {
		exposes := call.Catalog().Port()
		return gateway.Plan{Exposes: exposes, Run: func(ctx context.Context, grant *gateway.Grant) (gateway.Answer, error) {
			requested := args.limit.Or(defaultSampleRows)
			limit := rows.clamp(requested, exposes[0])
			statement, err := compile.Sample(grant.Relations[0], limit)
			if err != nil {
				return gateway.Answer{}, err
			}
			t := table{
				exposeID: exposes[0].ID, statement: statement, limit: limit, arrays: args.format.Arrays,
				ending: fmt.Appendf(nil, `,"requestedLimit":%d,"effectiveLimit":%d`, requested, limit),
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
