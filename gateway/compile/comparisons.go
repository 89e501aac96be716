package compile

import (
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers/dialect"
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

// cannotFail reports whether a filter may go inside the fence, where it can use an index.
//
// PostgreSQL reads every argument before any row. DuckDB reads one only when a
// row gets as far as it, so 2024-02-31 would fail just if a hidden row passed the other filters.
func (b *builder) cannotFail(f filter) bool {
	columnType := b.clearType(f.field)
	return f.source.parent == nil && slices.Contains(plainTypes, columnType) && (b.Dialect == dialect.Postgres || allConvert(columnType, f.conditions))
}

func allConvert(columnType string, conditions []Condition) bool {
	return !slices.ContainsFunc(conditions, func(c Condition) bool {
		return !allConvert(columnType, c.Negated) ||
			slices.ContainsFunc(c.Values, func(value string) bool { return !converts(columnType, c.Operator, value) })
	})
}

// converts is true only where every engine is sure to read the value as the type.
func converts(columnType string, operator Operator, value string) bool {
	switch {
	case isInteger(columnType):
		_, err := strconv.ParseInt(wholeBound(operator, value), 10, 64)
		return err == nil
	case columnType == "date" || columnType == "timestamp" || columnType == "timestamptz":
		layout := time.DateTime[:min(len(value), len(time.DateTime))]
		t, err := time.Parse(layout, value)
		// The years are those that a timestamp in nanoseconds holds.
		return err == nil && (len(value) == len(time.DateOnly) || len(value) == len(time.DateTime)) && t.Year() > 1677 && t.Year() < 2262
	default:
		return columnType == "text"
	}
}
