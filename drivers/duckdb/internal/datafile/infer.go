package datafile

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// guesses are tried in order on a column with no declared type. A number with a
// leading zero or a plus sign is a code, and stays text.
var guesses = []struct {
	kind    kind
	pattern string
}{
	{kindInteger, `-?(0|[1-9]\d{0,17})`},
	{kindFloat, `-?(0|[1-9][\d.,]{0,14}|0[.,]\d{1,15})|-?\d(\.\d{1,16})?[eE][+-]?\d+`},
	{kindDecimal, `-?(0|[1-9]\d*)([.,]\d+)?`},
	{kindBoolean, `(?i)true|false`},
	{kindDate, guessedDay},
	{kindTimestamp, guessedDay + `([ T]\d\d?:[\d:.]+( ?[AP]M)?)?`},
	{kindZoned, guessedDay + `[ T]\d\d?:[\d:.]+(Z|[+-][\d:]+)`},
}

const guessedDay = `(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})`

// infer gives each column the first kind that all of its values look like.
func (l *loader) infer(ctx context.Context, parts []*part) ([]column, error) {
	var columns []column
	seen := map[string]*evidence{}
	for _, p := range parts {
		found, err := l.survey(ctx, p)
		if err != nil {
			return nil, err
		}
		for i := range p.fields {
			f := &p.fields[i]
			if f.name == "" && !found[i].filled {
				continue // what a delimiter at the end of each line leaves
			}
			if f.name == "" {
				f.name = fmt.Sprint("column", i+1)
			}
			if seen[fold(f.name)] == nil {
				seen[fold(f.name)], columns = &evidence{}, append(columns, column{name: f.name, inferred: true})
			}
			all := seen[fold(f.name)]
			all.filled, all.shapes, all.ruledOut = all.filled || found[i].filled, all.shapes|f.shapes, all.ruledOut|found[i].ruledOut
		}
	}
	if len(columns) == 0 {
		return nil, refuse(parts[0].file, "it has no columns: add a record, or declare the schema in the contract")
	}
	for i := range columns {
		columns[i].kind = seen[fold(columns[i].name)].kind()
	}
	return columns, nil
}

type evidence struct {
	filled   bool
	shapes   shape
	ruledOut int // a bit for each guess
}

func (l *loader) survey(ctx context.Context, p *part) ([]evidence, error) {
	found := make([]evidence, len(p.fields))
	if p.format == Parquet || len(p.fields) == 0 {
		return found, nil
	}
	// One row for each cell keeps the query's size in step with the number of columns.
	texts, misses := make([]string, len(p.fields)), make([]string, len(guesses))
	for i, f := range p.fields {
		texts[i] = f.text
	}
	var patterns []string
	for i, guess := range guesses {
		patterns = append(patterns, "(?:"+guess.pattern+")")
		misses[i] = fmt.Sprintf("CASE WHEN %s THEN 0 ELSE %d END", matches("v", guess.pattern), 1<<i)
	}
	rows, err := l.scan(ctx, p, fmt.Sprintf(`SELECT CAST(i AS VARCHAR), CAST(bit_or(CASE WHEN %s THEN %s ELSE -1 END) AS VARCHAR)
		FROM (SELECT unnest([%s]) AS v, unnest(range(%d)) AS i FROM %s) WHERE v IS NOT NULL GROUP BY i`,
		matches("v", strings.Join(patterns, "|")), strings.Join(misses, " + "), strings.Join(texts, ", "), len(texts), p.from))
	for _, row := range rows {
		i, _ := strconv.Atoi(row[0]) // both are integers cast to text
		ruledOut, _ := strconv.Atoi(row[1])
		found[i] = evidence{filled: true, ruledOut: ruledOut}
	}
	return found, err
}

func (e *evidence) kind() kind {
	if e.shapes&nested != 0 || e.shapes&(e.shapes-1) != 0 {
		return kindDocument
	}
	for i, guess := range guesses {
		if e.filled && e.ruledOut&(1<<i) == 0 && (e.shapes != quoted || guess.kind.dated()) {
			return guess.kind
		}
	}
	if e.shapes == number {
		return kindFloat
	}
	return kindStored
}
