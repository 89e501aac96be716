package compile

import (
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/contracts"
)

// clearType is the type of a field that is an unmasked column with no grain, and otherwise empty.
func (b *builder) clearType(f *field) string {
	if f.dimension.Grain != "" || f.dimension.Expr.Column == "" {
		return ""
	}
	if c, _ := b.of(f.source).source(f.dimension.Expr.Column); c.Treatment == contracts.Clear {
		return c.Type
	}
	return ""
}

func isInteger(columnType string) bool {
	return columnType == "int2" || columnType == "int4" || columnType == "int8"
}

// arguments compares every integer column as a BIGINT, so that a value beyond a narrower one's range is no error.
func (b *builder) arguments(f *field, c Condition) string {
	bind := b.Bind
	if isInteger(b.clearType(f)) {
		bind = func(value string) string { return "CAST(" + b.Bind(wholeBound(c.Operator, value)) + " AS BIGINT)" }
	}
	return strings.Join(texts(c.Values, bind), ", ")
}

var fractional = regexp.MustCompile(`^-?\d+\.\d+$`)

// wholeBound turns a bound with a fraction into the whole number that passes the same integers.
func wholeBound(operator Operator, value string) string {
	if operator == In || !fractional.MatchString(value) {
		return value
	}
	bound, _ := new(big.Rat).SetString(value)
	whole := new(big.Int).Div(bound.Num(), bound.Denom()) // rounded down
	if !bound.IsInt() && (operator == AtLeast || operator == Below) {
		whole.Add(whole, big.NewInt(1))
	}
	return whole.String()
}

// plainTypes compare without fail. An array or a record does not: it looks for its members' operator row by row.
var plainTypes = strings.Fields("int2 int4 int8 text varchar bpchar uuid bool numeric float4 float8 date time timestamp timestamptz bytea inet")

// cannotFail reports whether a filter may go inside the fence, where it can use
// an index. A driver refuses a bad argument before it reads any row.
func (b *builder) cannotFail(f filter) bool {
	return f.source.parent == nil && slices.Contains(plainTypes, b.clearType(f.field))
}
