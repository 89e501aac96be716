package datatools

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/arguments"
	"github.com/sluice/sluice/gateway/compile"
	"github.com/sluice/sluice/gateway/sqlguard"
)

const sqlTool = "query_sql"

type sqlArguments struct {
	sql arguments.SQL
	statementArguments
}

func (a *sqlArguments) Fields() []arguments.Field {
	a.sql.Redact = sqlguard.Redact
	return append([]arguments.Field{
		{Name: "sql", Description: "One SELECT in PostgreSQL syntax, whatever the engine. A table's name is its expose's id.", Value: &a.sql},
	}, a.fields("The most rows to return. The server caps it.")...)
}

func (k kit) querySQL() gateway.Tool {
	guard := sqlguard.New()
	tool := gateway.Typed(gateway.Tool{
		ToolInfo: gateway.ToolInfo{
			Name:        sqlTool,
			Description: "Runs a SELECT over the rows and columns that you may read. Joins, CTEs, subqueries and windows work.",
			ReadOnly:    true,
		},
		ReadsRows: true,
	}, nil, func(call *gateway.Call, args *sqlArguments) (gateway.Plan, error) {
		p := &sqlPlan{kit: k, guard: guard, call: call, args: args}
		err := p.findTables()
		return gateway.Plan{Exposes: p.exposes, Run: p.run}, err
	})
	tool.InputSchema = append(tool.InputSchema[:len(tool.InputSchema)-1], `,"required":["sql"]}`...)
	return tool
}

type sqlPlan struct {
	kit
	guard     *sqlguard.Guard
	call      *gateway.Call
	args      *sqlArguments
	statement *sqlguard.Statement
	// exposes has each once, and places has the place in it of each of the statement's tables.
	exposes []*gateway.Entry
	places  []int
}

func (p *sqlPlan) findTables() error {
	if p.args.sql.Text == "" {
		return gateway.Refuse(gateway.QueryValidationError, `The argument "sql" is missing.`, "Give one SELECT statement.")
	}
	var fault *sqlguard.Error
	if p.statement, fault = p.guard.Parse(p.args.sql.Text); fault != nil {
		return sqlRefusal(fault)
	}
	tables := p.statement.Tables()
	if len(tables) == 0 {
		tables = []string{""} // the only expose's engine, if there is but one
	}
	for i, name := range tables {
		e, err := (&exposeArgument{arguments.Name(name)}).find(p.call)
		if refusal, ok := errors.AsType[*gateway.Refusal](err); ok && name == "" {
			refusal.Message = "The statement reads no table, so there is no telling which engine should run it."
		} else if ok {
			refusal.Position = p.statement.Position(i)
		}
		if err != nil {
			return err
		}
		if !slices.Contains(p.exposes, e) {
			p.exposes = append(p.exposes, e)
		}
		p.places = append(p.places, slices.Index(p.exposes, e))
	}
	return nil
}

func (p *sqlPlan) run(ctx context.Context, grant *gateway.Grant) (gateway.Answer, error) {
	relations := make([]compile.Relation, len(p.places))
	for i, place := range p.places {
		relations[i] = grant.Relations[place]
	}
	limit := p.clamp(p.args.limit.Or(math.MaxInt), p.exposes...)
	statement, err := p.statement.Compile(relations, limit)
	if fault, ok := errors.AsType[*sqlguard.Error](err); ok {
		r := sqlRefusal(fault)
		if corrected := p.corrected(fault, relations, limit); corrected != "" {
			r.NextCall = p.suggest(corrected, p.args.limit)
			r.Instructions = append(r.Instructions, "Make the next_call if it asks what you meant.")
		}
		return gateway.Answer{}, r
	} else if err != nil {
		return gateway.Answer{}, err
	}
	answer, err := p.args.answer(ctx, grant, &table{
		exposeID: p.exposes[0].ID, statement: statement, limit: limit,
		withLimit: func(n int) *gateway.NextCall {
			var smaller arguments.Count
			smaller.Set(n)
			return p.suggest(p.args.sql.Text, smaller)
		},
	})
	if failure, ok := errors.AsType[*drivers.Error](err); ok && failure.Class == drivers.Invalid {
		// The caller gets the refusal, and the breaker still sees that the engine answered.
		err = errors.Join(gateway.Refuse(gateway.QueryValidationError, failure.Message,
			"Check the statement's casts, divisions and function arguments against the rows that sample shows.",
			"Guard what can fail, as in a / nullif(b, 0), or CASE WHEN x ~ '^[0-9]+$' THEN x::bigint END."), err)
	}
	return answer, err
}

func (p *sqlPlan) suggest(sql string, limit arguments.Count) *gateway.NextCall {
	next := *p.args
	next.sql.Set(sql)
	next.limit = limit
	return p.call.Suggest(sqlTool, &next)
}

// The bounds on correcting a statement, whose every misspelt name costs a compilation.
const (
	maxCorrectedNames = 5
	maxCorrectedBytes = 8 << 10
)

// corrected returns a statement that compiles, or nothing when none is near enough.
func (p *sqlPlan) corrected(fault *sqlguard.Error, relations []compile.Relation, limit int) string {
	for range maxCorrectedNames {
		sql := fault.Corrected
		if sql == "" || len(sql) > maxCorrectedBytes {
			break
		}
		statement, unparsed := p.guard.Parse(sql)
		if unparsed != nil || !slices.Equal(statement.Tables(), p.statement.Tables()) {
			break
		}
		_, err := statement.Compile(relations, limit)
		if err == nil {
			return sql
		} else if !errors.As(err, &fault) {
			break
		}
	}
	return ""
}

func sqlRefusal(fault *sqlguard.Error) *gateway.Refusal {
	r := gateway.Refuse(gateway.QueryValidationError, fault.Message, fault.Fix)
	r.FoundToken, r.Position = fault.Token, fault.Position
	return r
}
