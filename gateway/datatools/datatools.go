// Package datatools holds the tools and resources through which agents read an
// expose. They shape answers; every gate is the pipeline's.
package datatools

import (
	"slices"

	"github.com/sluice/sluice/gateway"
)

// The tools' names.
const (
	describeTool = "describe"
	sampleTool   = "sample"
	queryTool    = "query"
)

// Guide tells an agent how to use the tools.
const Guide = "This server gives read-only access to data under a contract. Call describe first: it lists the columns, " +
	"metrics and dimensions that you may use, and rules that you must follow. Use sample to see rows, and query for totals. " +
	"Some values are masked and some rows filtered; no argument changes that. " +
	"A refusal is one JSON object: follow its instructions, and make its next_call if it has one."

// Tools returns the data tools for a catalog. No answer has more than maxRows rows.
func Tools(catalog *gateway.Catalog, maxRows int) []gateway.Tool {
	tools := []gateway.Tool{describe(), sample(rowCap(maxRows))}
	if slices.ContainsFunc(catalog.Entries(), HasSemantics) {
		tools = append(tools, query(rowCap(maxRows)))
	}
	return tools
}

// HasSemantics reports whether an expose has anything for the query tool.
func HasSemantics(e *gateway.Entry) bool {
	return len(e.Semantics.Metrics)+len(e.Semantics.Measures)+len(e.Semantics.Dimensions) > 0
}

// rowCap is the operator's cap on rows.
type rowCap int

// clamp brings a limit within the operator's cap and the contract's.
func (c rowCap) clamp(limit int, e *gateway.Entry) int {
	if e.MaxSampleRows > 0 {
		limit = min(limit, e.MaxSampleRows)
	}
	return max(1, min(limit, int(c)))
}
