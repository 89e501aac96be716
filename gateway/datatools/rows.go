package datatools

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/value"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/arguments"
	"github.com/sluice/sluice/gateway/compile"
)

// rowArguments are those of every tool that returns rows.
type rowArguments struct {
	limit  arguments.Count
	format arguments.RowFormat
}

func (a *rowArguments) limitField(description string) arguments.Field {
	return arguments.Field{Name: "limit", Description: description, Value: &a.limit}
}

func (a *rowArguments) formatField() arguments.Field {
	return arguments.Field{Name: "format", Description: `"arrays" gives each row as a list in the order of columns, for fewer tokens.`, Value: &a.format}
}

// table is a statement whose rows are to become an answer.
type table struct {
	exposeID  string
	statement compile.Statement
	limit     int
	arrays    bool
	// ending holds the members that close the answer, each after a comma.
	ending []byte
	// withLimit is the same call with another limit.
	withLimit func(int) *gateway.NextCall
}

// draftBytes is the room in which an answer is begun. Most end there, and are copied out at their own size.
const draftBytes = 32 << 10

type draft struct {
	bytes    [draftBytes]byte
	prefixes [32][]byte
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

// answer encodes rows as they arrive, and gives up once they are too many bytes.
func (t *table) answer(ctx context.Context, grant *gateway.Grant) (answer gateway.Answer, _ error) {
	answer = gateway.Answer{Columns: t.statement.Columns, SQL: t.statement.Shown}
	if stale := grant.Stale(time.Now()); stale != nil {
		encoded, err := jsonv2.Marshal(stale)
		if err != nil {
			return answer, err
		}
		t.ending = slices.Concat([]byte(`,"stale":`), encoded, t.ending)
	}
	rows, err := grant.Query(ctx, t.statement)
	if err != nil {
		return answer, err
	}
	defer rows.Close()
	if costed, ok := rows.(drivers.Costed); ok {
		// The engine bills a statement whether or not its rows make an answer.
		defer func() { answer.Cost = costed.Cost() }()
	}

	draft := drafts.Get().(*draft)
	defer drafts.Put(draft)
	out, prefixes := t.opening(draft.bytes[:0], draft.prefixes[:0])
	out = append(out, `,"rows":[`...)
	endingBytes := len(t.appendEnding(out, t.limit, false)) - len(out)
	for answer.Rows < t.limit && rows.Next() {
		before := len(out)
		if answer.Rows > 0 {
			out = append(out, ',')
		}
		if out, err = t.appendRow(out, rows, prefixes); err != nil {
			break
		}
		if len(out)+endingBytes > grant.MaxBytes {
			return t.overflow(answer, len(out)+endingBytes)
		}
		answer.Rows++
		// Rows are much alike, so one tells how much room the next need. Append alone would grow by a quarter at a time.
		if size := (len(out) - before) * 9 / 8; cap(out)-len(out) < size+endingBytes {
			coming := min(t.limit-answer.Rows, max(100, 3*answer.Rows))
			out = slices.Grow(out, min(size*coming+endingBytes, grant.MaxBytes-len(out)))
		}
	}
	more := err == nil && answer.Rows == t.limit && rows.Next()
	if err == nil {
		err = rows.Err()
	}
	if failure, ok := errors.AsType[*drivers.Error](err); ok && failure.OneRow {
		if answer.Rows < t.limit {
			return t.overflow(answer, grant.MaxBytes+1)
		}
		more, err = true, nil // the row past the limit is large, but all that matters is that it exists
	}
	if answer.Text = t.appendEnding(out, answer.Rows, more); cap(answer.Text) == draftBytes {
		answer.Text = slices.Clone(answer.Text)
	}
	return answer, err
}

func (t *table) overflow(answer gateway.Answer, size int) (gateway.Answer, error) {
	tooLarge := &gateway.TooLarge{Bytes: size}
	if answer.Rows > 0 {
		tooLarge.Smaller = t.withLimit(answer.Rows)
	}
	return answer, tooLarge
}

// heading returns the answer up to the end of its columns.
func (t *table) heading() []byte {
	out, _ := t.opening(nil, nil)
	return out
}

// opening is heading, with what precedes each value in a row.
func (t *table) opening(out []byte, prefixes [][]byte) ([]byte, [][]byte) {
	out = value.AppendString(append(out, `{"exposeId":`...), t.exposeID)
	out = append(out, `,"columns":[`...)
	for i, name := range t.statement.Columns {
		start := len(out)
		if i > 0 {
			out = append(out, ',')
		}
		if t.arrays {
			prefixes = append(prefixes, out[start:])
		}
		out = value.AppendString(out, name)
		if !t.arrays {
			prefixes = append(prefixes, out[start:])
		}
	}
	return append(out, ']'), prefixes
}

func (t *table) appendRow(out []byte, rows drivers.Rows, prefixes [][]byte) (_ []byte, err error) {
	opener, closer := byte('{'), byte('}')
	if t.arrays {
		opener, closer = '[', ']'
	}
	out = append(out, opener)
	for i, prefix := range prefixes {
		if out = append(out, prefix...); !t.arrays {
			out = append(out, ':')
		}
		if out, err = rows.AppendJSON(out, i); err != nil {
			return nil, err
		}
	}
	return append(out, closer), nil
}

func (t *table) appendEnding(out []byte, count int, truncated bool) []byte {
	out = strconv.AppendInt(append(out, `],"rowCount":`...), int64(count), 10)
	out = strconv.AppendBool(append(out, `,"truncated":`...), truncated)
	return append(append(out, t.ending...), '}')
}
