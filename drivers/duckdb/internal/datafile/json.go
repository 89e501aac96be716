package datafile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/duckdb/internal/duck"
	"github.com/sluice/sluice/drivers/value"
)

// shape is a set of kinds of JSON value.
type shape uint8

const (
	quoted shape = 1 << iota
	number
	truth
	nested
)

var shapes = [256]shape{'"': quoted, '0': number, 't': truth, 'f': truth, '{': nested, '[': nested}

// maxKeys bounds the columns of a JSON file, whose keys may really be data.
const maxKeys = 10_000

// jsonPart rewrites the records with each value's JSON text inside a string.
// DuckDB's own reader would round every number with a fraction to a double.
func (l *loader) jsonPart(ctx context.Context, f File, body string) (*part, error) {
	source, err := openText(ctx, f)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	defer func() { l.bytes += source.read }()
	r := &records{part: &part{file: f.Name, format: JSON}, limit: &bounded{name: f.Name, source: source}, wanted: l.wanted, index: map[string]int{}}
	r.in = jsontext.NewDecoder(r.limit, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // record checks what is loaded
	if err := create(body, r.copy); err != nil {
		return nil, err
	}
	if r.in.InputOffset() == 0 && l.alone {
		return nil, refuse(f.Name, "it is empty, as a failed export leaves a file: write [] if it has no records")
	}
	// The first column is never filled. It lets a file with no records be read.
	types := []string{"spare: 'VARCHAR'"}
	for i := range r.part.fields {
		field, column := &r.part.fields[i], fmt.Sprint("c", i)
		types = append(types, column+": 'VARCHAR'")
		field.document, field.text = column, column
		if field.shapes&quoted != 0 {
			field.text = fmt.Sprintf(`(CASE WHEN starts_with(%[1]s, '"') THEN json_extract_string(%[1]s, '$') ELSE %[1]s END)`, column)
		}
	}
	r.part.from = fmt.Sprintf("read_json(%s, format = 'newline_delimited', records = true, hive_partitioning = false, maximum_object_size = %d, columns = {%s})",
		duck.Literal(body), max(2*r.longest, 1<<20), strings.Join(types, ", "))
	return r.part, nil
}

type records struct {
	part    *part
	limit   *bounded
	in      *jsontext.Decoder
	wanted  wanted
	index   map[string]int // by each spelling of a key, and by its folded form
	lastRow []int          // the last record that had each field
	row     int
	line    []byte
	longest int
}

// copy reads objects, one after another or in arrays.
func (r *records) copy(out *bufio.Writer) error {
	for {
		r.limit.reset()
		depth := r.in.StackDepth()
		token, err := r.in.ReadToken()
		switch {
		case errors.Is(err, io.EOF) && depth == 0:
			return nil
		case err != nil:
			return r.malformed(err)
		case token.Kind() == '{':
			if err := r.record(); err != nil {
				return err
			}
			if _, err := out.Write(r.line); err != nil {
				return err
			}
		case token.Kind() != ']' && (token.Kind() != '[' || depth > 0):
			return refuse(r.part.file, "a record is not an object: %s", jsonLayout)
		}
	}
}

const jsonLayout = "write an array of objects, or one object on each line"

func (r *records) record() error {
	r.row++
	r.line = append(r.line[:0], `{"spare":null`...)
	for {
		key, err := r.in.ReadToken()
		if err != nil {
			return r.malformed(err)
		}
		if key.Kind() == '}' {
			r.line = append(r.line, "}\n"...)
			r.longest = max(r.longest, len(r.line))
			return nil
		}
		i, err := r.field(key.String())
		if err != nil {
			return err
		}
		raw, err := r.in.ReadValue()
		if err != nil {
			return r.malformed(err)
		}
		switch kind := raw.Kind(); {
		case i == skipped || kind == 'n':
		case !utf8.Valid(raw):
			return refuse(r.part.file, notUTF8)
		case shapes[kind] == nested && !raw.IsValid(jsontext.AllowInvalidUTF8(true)):
			return refuse(r.part.file, repeatedKey)
		default:
			r.part.fields[i].shapes |= shapes[kind]
			r.line = append(strconv.AppendInt(append(r.line, `,"c`...), int64(i), 10), `":`...)
			r.line = value.AppendString(r.line, raw)
		}
	}
}

// skipped is the column of a key that is not loaded.
const skipped = -1

// field finds a key's column. Keys that differ by case or padding are one column.
func (r *records) field(key string) (int, error) {
	r.part.keyed = true
	i, known := r.index[key]
	if i == skipped {
		return skipped, nil
	}
	if !known && r.wanted.skips(key) {
		if len(r.index) < maxKeys {
			r.index[strings.Clone(key)] = skipped
		}
		return skipped, nil
	}
	if !known {
		if len(r.index) > 2*maxKeys {
			return 0, refuse(r.part.file, "it has more than %d different keys: %s, with the column names as keys", maxKeys, jsonLayout)
		}
		if i, known = r.index[fold(key)]; !known {
			i = len(r.part.fields)
			r.part.fields, r.lastRow = append(r.part.fields, field{name: strings.TrimSpace(key)}), append(r.lastRow, 0)
		}
		r.index[strings.Clone(key)], r.index[fold(key)] = i, i
	}
	if r.lastRow[i] == r.row {
		return 0, refuse(r.part.file, repeatedKey)
	}
	r.lastRow[i] = r.row
	return i, nil
}

const repeatedKey = "an object has the same key twice: remove one"

func (r *records) malformed(err error) error {
	if ours, ok := errors.AsType[*drivers.Error](err); ok {
		return ours
	}
	return refuse(r.part.file, "it is not valid JSON (cut short, or with a comment, a trailing comma, a single quote or NaN): %s", jsonLayout)
}
