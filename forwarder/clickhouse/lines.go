package clickhouse

import (
	"context"
	"iter"
	"reflect"
	"strings"

	"github.com/sluice/sluice/ledger"
)

// Lines yields the ledger for ledger.Verify, writer by writer. It reads every
// stored row, merged or not, and drops only exact repeats. A row whose columns
// are not those of its line comes with a ledger.Altered error.
func (r *Reader) Lines(ctx context.Context) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if err := r.checkSchema(ctx); err != nil {
			yield(nil, r.private(err))
			return
		}
		var stored row
		var into []any
		for _, field := range reflect.ValueOf(&stored).Elem().Fields() {
			into = append(into, field.Addr().Interface())
		}
		var previous string
		err := r.each(ctx, into, func() bool {
			line, repeat := []byte(stored.Line), stored.Line == previous
			previous = stored.Line
			if names := differences(&stored, new(newRow(line))); names != nil {
				return yield(line, ledger.Altered("its line disagrees with its row's "+strings.Join(names, ", ")))
			}
			return repeat || yield(line, nil)
		}, "SELECT "+columns+" FROM sluice_records ORDER BY writer, seq, fingerprint")
		if err != nil {
			yield(nil, r.private(err))
		}
	}
}

// differences names the columns in which two rows differ.
func differences(a, b *row) (names []string) {
	left, right := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
	for i := range left.NumField() {
		if !same(left.Field(i), right.Field(i)) {
			names = append(names, left.Type().Field(i).Tag.Get("ch"))
		}
	}
	return names
}

// same takes nil for empty, as ClickHouse does. Times on both sides are in UTC.
func same(a, b reflect.Value) bool {
	if a.Kind() == reflect.Slice || a.Kind() == reflect.Map {
		return a.Len()+b.Len() == 0 || reflect.DeepEqual(a.Interface(), b.Interface())
	}
	return a.Equal(b)
}
