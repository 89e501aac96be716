package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice/sluice/forwarder/usage"
)

// Reader answers questions from what a Sink wrote. It needs only the right to SELECT.
type Reader struct{ server }

// Open checks the DSN, and connects at the first question.
func Open(dsn string) (*Reader, error) {
	s, err := open(dsn)
	if err != nil {
		return nil, err
	}
	return &Reader{s}, nil
}

func (r *Reader) checkSchema(ctx context.Context) error {
	version, err := r.version(ctx)
	if err == nil && version < len(migrations) {
		return errors.New("the database lacks this Sluice's tables: name the database of the forwarder's sink, which makes them when it first writes")
	}
	return err
}

// each runs a query, and calls use after scanning each row, for as long as it returns true.
func (r *Reader) each(ctx context.Context, into []any, use func() bool, query string, parameters ...any) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := r.conn.Query(ctx, query, parameters...)
	if err != nil {
		return err
	}
	defer rows.Close()
	defer cancel() // first, or closing reads the rest
	for rows.Next() {
		if err := rows.Scan(into...); err != nil || !use() {
			return err
		}
	}
	return rows.Err()
}

// Usage gives the report that usage.Archive gives for the same records.
func (r *Reader) Usage(ctx context.Context, q usage.Query) (_ *usage.Report, err error) {
	defer func() { err = r.private(err) }()
	if err := r.checkSchema(ctx); err != nil {
		return nil, err
	}
	// The gaps are read first, so that the numbers hold at least what they vouch for.
	var gaps []usage.Gap
	var g usage.Gap
	err = r.each(ctx, []any{&g.Writer, &g.First, &g.Last, &g.Since, &g.Until}, func() bool {
		gaps = append(gaps, g)
		return true
	}, "SELECT writer, first_seq, last_seq, since, until FROM sluice_gaps")
	if err != nil {
		return nil, err
	}

	var outcome string
	var tokens int64
	var inRow, inTotal usage.Amount
	key := make([]string, len(q.By))
	into := []any{&tokens, &inRow.Calls, &inRow.Records, &inTotal.Calls, &inTotal.Records, &outcome}
	for i := range key {
		into = append(into, &key[i])
	}
	tally := usage.NewTally(q)
	query, parameters := usageQuery(q)
	err = r.each(ctx, into, func() bool {
		tally.Add(key, outcome, tokens, inRow, inTotal)
		return true
	}, query, parameters...)
	if err != nil {
		return nil, err
	}
	return tally.Report(gaps), nil
}

var expressions = map[usage.Dimension]string{
	usage.Model: "model", usage.Tenant: "tenant", usage.Subject: "subject", usage.Product: "product",
	usage.Expose: "expose", usage.Tool: "toString(tool)", usage.UseCase: "use_case",
	usage.Hour: "formatDateTime(time, '%FT%H:00:00Z')", usage.Day: "formatDateTime(time, '%F')",
}

func usageQuery(q usage.Query) (query string, parameters []any) {
	since, until := q.Bounds()
	parameters = []any{ch.DateNamed("since", since, ch.MicroSeconds), ch.DateNamed("until", until, ch.MicroSeconds)}
	groups := []string{"outcome"}
	for i, d := range q.By {
		expression := expressions[d]
		if claim, ok := d.Claim(); ok {
			name := "claim" + strconv.Itoa(i)
			expression, parameters = "claims[{"+name+":String}]", append(parameters, ch.Named(name, claim))
		}
		groups = append(groups, expression)
	}
	inRow := "calls"
	if slices.Contains(q.By, usage.Expose) {
		inRow = "expose_calls"
	} else if slices.Contains(q.By, usage.Product) {
		inRow = "product_calls"
	}
	return fmt.Sprintf(`SELECT sum(tokens), sum(%[1]s), toInt64(countIf(%[1]s > 0)), sum(calls), toInt64(countIf(calls > 0)), %[2]s
		FROM sluice_usage
		WHERE time >= {since:DateTime64(6, 'UTC')} AND time < {until:DateTime64(6, 'UTC')}
		GROUP BY %[2]s`, inRow, strings.Join(groups, ", ")), parameters
}
