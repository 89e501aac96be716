package datatools

import (
	"context"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/sluice/sluice/drivers/value"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/arguments"
)

// statementArguments are those of the tools whose answers show the SQL that they compiled.
type statementArguments struct {
	rowArguments
	dryRun arguments.Switch
}

func (a *statementArguments) fields(limitDescription string) []arguments.Field {
	return []arguments.Field{
		a.limitField(limitDescription), a.formatField(),
		{Name: "dry_run", Description: "Return the SQL and an estimate of its cost, without running it.", Value: &a.dryRun},
	}
}

// answer runs the table's statement or, for a dry run, only has it planned.
func (a *statementArguments) answer(ctx context.Context, grant *gateway.Grant, t *table) (gateway.Answer, error) {
	t.arrays = a.format.Arrays
	t.ending = append(value.AppendString([]byte(`,"compiled":{"sql":`), t.statement.Shown), `,"parameters":null}`...)
	if !a.dryRun {
		return t.answer(ctx, grant)
	}
	answer := gateway.Answer{SQL: t.statement.Shown}
	estimate, err := grant.Estimate(ctx, t.statement)
	if err != nil {
		return answer, err
	}
	encoded, err := jsonv2.Marshal(estimate)
	answer.Text = append(append(t.heading(), `,"dryRun":true,"estimate":`...), encoded...)
	answer.Text = append(append(answer.Text, t.ending...), '}')
	return answer, err
}
