package datafile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/drivers/duckdb/internal/duck"
)

// cell is how one part gives one column.
type cell struct {
	column
	part  *part
	field *field
	// sql gives the value and cannot fail. sqlType is empty where the part has no such column.
	sql, sqlType string
	// measured is a decimal whose width the data decides: whole digits before the point.
	measured bool
	whole    int
	// fits lists the readings under which every value has a meaning.
	fits []reading
	// differ is set when the first two of them give different values.
	differ bool
	// hinted is what hint found.
	hinted string
}

// reading is one way in which a column's values may have been written.
type reading struct {
	convention convention
	// source is the value as the file has it, NULL if absent. text is the same
	// in its plain spelling, or NULL if it cannot have been written this way.
	source, text string
}

// convention is a choice that a file makes once for all of its columns.
type convention uint8

const (
	plain convention = iota
	decimalPoint
	decimalComma
	dayFirst
	monthFirst
)

// yes is how DuckDB writes true.
const yes = "true"

func matches(text, pattern string) string {
	return fmt.Sprintf("regexp_full_match(%s, %s)", text, duck.Literal(pattern))
}

// all is an aggregate: the condition holds wherever there is a source value.
func all(source, condition string) string {
	return fmt.Sprintf("coalesce(bool_and(CASE WHEN %s IS NULL THEN true ELSE coalesce(%s, false) END), true)", source, condition)
}

// convert works out how a part gives each column. One cheap pass accepts the
// columns that are written plainly; only the rest are studied.
func (l *loader) convert(ctx context.Context, p *part, columns []column) ([]*cell, error) {
	cells, fields, names := make([]*cell, len(columns)), newFinder(p), nameSet(columns)
	var typed []*cell
	for i, c := range columns {
		f, err := fields.find(c, names)
		if err != nil {
			return nil, err
		}
		cells[i] = &cell{column: c, part: p, field: f}
		if !cells[i].asStored() {
			cells[i].fits = []reading{cells[i].plainly()}
			typed = append(typed, cells[i])
		}
	}
	unusual, err := l.check(ctx, p, typed)
	if err != nil {
		return nil, err
	}
	if err := l.study(ctx, p, unusual); err != nil {
		return nil, err
	}
	shown := conventions(typed)
	var settled []*cell
	for _, c := range unusual {
		if cause := c.settle(shown); cause == "" {
			settled = append(settled, c)
		} else if err := c.giveUp(cause); err != nil {
			return nil, err
		}
	}
	misfits, err := l.check(ctx, p, settled)
	if err != nil {
		return nil, err
	}
	for _, c := range misfits {
		if err := c.giveUp(c.misfit()); err != nil {
			return nil, err
		}
	}
	return cells, nil
}

// asStored settles a cell that needs no checking. A Parquet column keeps its
// own type wherever that is of the declared family, since a cast could only lose digits.
func (c *cell) asStored() bool {
	f := c.field
	if f == nil {
		c.sql = "NULL"
		return true
	}
	stored := parseType("", f.stored).kind
	switch {
	case f.stored != "" && (c.kind == kindStored || stored == c.kind || stored.numeric() && c.kind.numeric() ||
		stored == kindStored && c.kind == kindDocument || stored.dated() && stored != kindDate && c.kind.dated() && c.kind != kindDate):
		c.sql, c.sqlType = f.value, f.stored
	case c.kind == kindText || c.kind == kindStored:
		c.sql, c.sqlType = f.text, "VARCHAR"
	default:
		return false
	}
	return true
}

func (c *cell) plainly() reading {
	text := c.field.text
	switch {
	case c.kind == kindDocument:
		text = c.field.document
	case c.kind.numeric() && c.part.local:
		// A point may group thousands here, so it takes study.
		return reading{plain, text, fmt.Sprintf("(CASE WHEN NOT contains(%[1]s, '.') THEN %[1]s END)", text)}
	}
	return reading{plain, text, text}
}

// check converts each cell by its first reading, and returns those that some value does not fit.
func (l *loader) check(ctx context.Context, p *part, cells []*cell) (misfits []*cell, err error) {
	if len(cells) == 0 && p.repair == nil {
		return nil, nil
	}
	var expressions []string
	for _, c := range cells {
		r := c.fits[0]
		whole, fraction := c.widths(r.text)
		expressions = append(expressions, all(r.source, c.holds(r.text)), whole, fraction)
	}
	results, err := l.aggregate(ctx, p, append(expressions, "count(*)"))
	if err != nil {
		return nil, err
	}
	for i, c := range cells {
		if results[3*i] != yes || !c.size(results[3*i+1], results[3*i+2]) {
			misfits = append(misfits, c)
		}
	}
	return misfits, nil
}

// study finds which of its other readings each cell's values allow.
func (l *loader) study(ctx context.Context, p *part, cells []*cell) error {
	if len(cells) == 0 {
		return nil
	}
	var expressions []string
	for _, c := range cells {
		c.fits = c.readings()
		first, last := c.fits[0], c.fits[len(c.fits)-1]
		expressions = append(expressions, all(first.source, first.text+" IS NOT NULL"), all(last.source, last.text+" IS NOT NULL"),
			all(first.source, first.text+" = "+last.text), c.hint(first.source))
	}
	results, err := l.aggregate(ctx, p, expressions)
	if err != nil {
		return err
	}
	for i, c := range cells {
		first, last, same, hint := results[4*i] == yes, results[4*i+1] == yes, results[4*i+2] == yes, results[4*i+3]
		switch {
		case first && last:
			c.differ = !same
		case first:
			c.fits = c.fits[:1]
		case last:
			c.fits = c.fits[1:]
		default:
			c.fits = nil
		}
		c.hinted = hint
	}
	return nil
}

// conventions lists those that some column could only have been written in.
func conventions(cells []*cell) (shown []convention) {
	for _, c := range cells {
		if len(c.fits) == 1 {
			shown = append(shown, c.fits[0].convention)
		}
	}
	return shown
}

// settle leaves the cell one reading, or says why it cannot.
func (c *cell) settle(shown []convention) (cause string) {
	if len(c.fits) == 0 || c.hinted == hintCurrencies {
		return c.misfit()
	}
	if !c.differ {
		return ""
	}
	first, second := slices.Contains(shown, c.fits[0].convention), slices.Contains(shown, c.fits[1].convention)
	switch {
	case c.hinted == hintPoints && !c.part.local:
	case first != second:
		if second {
			c.fits = c.fits[1:]
		}
	case c.kind.dated():
		return "its dates could have the day or the month first, and nothing in the file settles which: write them as YYYY-MM-DD"
	case c.kind == kindInteger && c.hinted == hintPoints:
		c.fits = c.fits[1:] // whole numbers have no decimal mark
	case c.kind == kindInteger && c.hinted == hintCommas:
	default:
		return "each of its numbers with a point or a comma has three digits after it, so that could be a decimal mark or a thousands separator: " +
			"save the file with commas between values, decimal points and no thousands separators"
	}
	return ""
}

// giveUp refuses the file, unless the column's type was only our guess.
func (c *cell) giveUp(cause string) error {
	if !c.inferred {
		return refuseColumn(c.part.file, c.name, "column %q: %s", cause)
	}
	c.sql, c.sqlType = c.field.text, "VARCHAR"
	return nil
}

// commonType is the type that holds a column's values from every part exactly.
func commonType(c column, cells []*cell) (string, error) {
	var types []string
	var last *cell
	whole, scale, measured := 0, 0, true
	for _, cell := range cells {
		if cell.sqlType == "" {
			continue
		}
		if !slices.Contains(types, cell.sqlType) {
			types, last = append(types, cell.sqlType), cell
		}
		whole, scale, measured = max(whole, cell.whole), max(scale, cell.scale), measured && cell.measured
	}
	among := func(family ...string) bool {
		return !slices.ContainsFunc(types, func(t string) bool { return !slices.Contains(family, t) })
	}
	switch {
	case len(types) == 0:
		return c.typeAt(0), nil
	case len(types) == 1:
		return types[0], nil
	case measured && whole+scale <= maxDigits:
		return c.typeAt(scale), nil
	case among("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"):
		return "BIGINT", nil
	case among("TINYINT", "SMALLINT", "INTEGER", "FLOAT", "DOUBLE"):
		return "DOUBLE", nil
	case among("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP"):
		return "TIMESTAMP", nil
	case c.inferred && last.part.format != Parquet:
		for _, cell := range cells {
			if cell.field != nil {
				cell.sql = cell.field.text
			}
		}
		return "VARCHAR", nil
	}
	return "", refuseColumn(last.part.file, c.name, "column %q: its type differs between the files (%s): save them with one type", strings.Join(types, ", "))
}
