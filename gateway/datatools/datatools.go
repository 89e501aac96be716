// Package datatools holds the tools and resources through which agents read an
// expose. They shape answers; every gate is the pipeline's.
package datatools

import (
	"slices"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/arguments"
)

// The tools' names.
const (
	describeTool = "describe"
	sampleTool   = "sample"
	queryTool    = "query"
)

// Names are FLUID's data tools, which an operator may allow or deny.
var Names = []string{describeTool, sampleTool, queryTool, sqlTool}

// Guide tells an agent how to use the tools.
const Guide = "This server gives read-only access to data under a contract. Call describe first: it lists the columns, " +
	"metrics and dimensions that you may use, and rules that you must follow. Use sample to see rows, and query for totals. " +
	"Some values are masked and some rows filtered; no argument changes that. " +
	"A refusal is one JSON object: follow its instructions, and make its next_call if it has one."

// Options are the operator's settings for the data tools.
type Options struct {
	// MaxRows is the most rows in any answer.
	MaxRows int
	// AllowSQL offers query_sql.
	AllowSQL bool
}

// Tools returns the data tools for a catalog.
func Tools(catalog *gateway.Catalog, options Options) []gateway.Tool {
	k := kit{Options: options}
	if catalog.Port() != nil {
		k.unlisted = []string{"expose"}
	}
	tools := []gateway.Tool{k.describe(), k.sample()}
	if slices.ContainsFunc(catalog.Entries(), func(e *gateway.Entry) bool { return HasSemantics(e.Expose) }) {
		tools = append(tools, k.query())
	}
	if options.AllowSQL {
		tools = append(tools, k.querySQL())
	}
	return tools
}

// HasSemantics reports whether an expose has anything for the query tool.
func HasSemantics(e *contracts.Expose) bool {
	return len(e.Semantics.Metrics)+len(e.Semantics.Measures)+len(e.Semantics.Dimensions) > 0
}

// kit is what the tools are made with.
type kit struct {
	Options
	// unlisted are the arguments that this server's callers have no need of.
	unlisted []string
}

// clamp brings a limit within the operator's cap and each contract's.
func (k kit) clamp(limit int, exposes ...*gateway.Entry) int {
	for _, e := range exposes {
		if e.MaxSampleRows > 0 {
			limit = min(limit, e.MaxSampleRows)
		}
	}
	return max(1, min(limit, k.MaxRows))
}

// exposeArgument names the expose that a tool is to read.
type exposeArgument struct{ expose arguments.Name }

func (a *exposeArgument) field() arguments.Field {
	return arguments.Field{Name: "expose", Description: "The expose's id, or its product's id and its own with a dot between.", Value: &a.expose}
}

// find refuses a wrong name with a next_call that describes the expose which was probably meant.
func (a *exposeArgument) find(call *gateway.Call) (*gateway.Entry, error) {
	e, refusal := call.Find(string(a.expose))
	if refusal == nil {
		return e, nil
	}
	if refusal.Meant != "" {
		var meant describeArguments
		meant.expose.Set(refusal.Meant)
		refusal.NextCall = call.Suggest(describeTool, &meant)
	}
	return nil, refusal
}

// suggestDescribe is the call that lists what a caller may use of an expose.
func suggestDescribe(call *gateway.Call, e *gateway.Entry) *gateway.NextCall {
	var args describeArguments
	if call.Catalog().Port() == nil {
		args.expose.Set(call.Name(e))
	}
	return call.Suggest(describeTool, &args)
}
