package datafile

import (
	"bufio"
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/drivers/duckdb/internal/duck"
)

// csvPart copies what follows the header to body, for DuckDB to parse strictly.
// The copy also keeps a file that is being rewritten from changing between passes.
func (l *loader) csvPart(ctx context.Context, f File, body string) (*part, error) {
	source, err := openText(ctx, f)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	defer func() { l.bytes += source.read }()
	head, err := io.ReadAll(io.LimitReader(source, maxHead))
	if err != nil {
		return nil, err
	}
	h, found := findHeader(head, l.wanted)
	switch {
	case bytes.IndexByte(head[:min(len(head), 8)], 0) >= 0 || !utf8.Valid(head[:h.end]):
		return nil, refuse(f.Name, notUTF8)
	case len(bytes.TrimSpace(head)) == 0:
		return nil, refuse(f.Name, "it is empty: it needs at least a header row")
	case !found || h.end == maxHead:
		return nil, refuse(f.Name, "none of its first %d rows is a header with the contract's column names, separated by commas, semicolons, tabs or bars: add one", headRows)
	}
	var end tail
	err = create(body, func(w *bufio.Writer) error {
		_, err := io.Copy(io.MultiWriter(w, &end), io.MultiReader(bytes.NewReader(head[h.end:]), source))
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(h.names) > 1 && totals.Match(end) {
		return nil, refuse(f.Name, "it ends in a row of totals, which would be counted as data: remove that row or, if it is data, move it up")
	}

	p := &part{file: f.Name, format: CSV, local: h.delimiter != ',' && h.delimiter != undivided}
	p.repair = func() error { return repair(ctx, f.Name, body, h, l.wanted) }
	var types, used, repeated []string
	padded := h.padded()
	for i, name := range h.names {
		column := fmt.Sprint("c", i)
		types = append(types, column+": 'VARCHAR'")
		used = append(used, fmt.Sprintf("%[1]s >= '!' THEN true WHEN regexp_matches(%[1]s, '\\S')", column))
		repeated = append(repeated, fmt.Sprintf("coalesce(%s, '') IN (%s, %s)", column, duck.Literal(name), duck.Literal("\ufeff"+name)))
		if padded {
			column = fmt.Sprintf("nullif(trim(%s), '')", column)
		}
		p.fields = append(p.fields, field{name: strings.Trim(name, " \t\u00a0\""), text: column, document: column})
	}
	// Neither an empty row nor the header again, where files were joined, is data.
	// In a file of one column the header could be a value.
	keep := "CASE WHEN " + strings.Join(used, " THEN true WHEN ") + " THEN true ELSE false END"
	if len(h.names) > 1 {
		keep += " AND CASE WHEN NOT (" + strings.Join(repeated, ") THEN true WHEN NOT (") + ") THEN true ELSE false END"
	}
	p.from = fmt.Sprintf(`read_csv(%s, auto_detect = false, header = false, hive_partitioning = false, strict_mode = true, compression = 'none',
		delim = %s, quote = '"', escape = '"', max_line_size = %d, columns = {%s}) WHERE %s`,
		duck.Literal(body), duck.Literal(string(h.delimiter)), maxRecord, strings.Join(types, ", "), keep)
	return p, nil
}

// totals matches a last row that has such a label, and otherwise only numbers.
var totals = regexp.MustCompile(`(?i)[\r\n][,;|\t" ]*((grand |sub)?totals?|totale|totaal|sum|summe|gesamt):?[" ]*[,;|\t][^\pL\r\n]*\d[^\pL\d]*$`)

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const keep = 4096
	*t = append(*t, p[max(len(p)-keep, 0):]...)
	*t = append((*t)[:0], (*t)[max(len(*t)-keep, 0):]...)
	return len(p), nil
}

// repair is the slow path, for a file that DuckDB's strict parser rejects. It
// evens out line ends and empty cells past the last column, and blanks
// what is not text in a column that is not loaded. That loses nothing, and it
// otherwise names the fault.
func repair(ctx context.Context, name, body string, h header, wanted wanted) error {
	source, err := os.Open(body)
	if err != nil {
		return scratchFailure(err)
	}
	defer source.Close()
	limit := &bounded{name: name, source: source}
	r := csv.NewReader(limit)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = h.delimiter, -1, true
	r.TrimLeadingSpace = h.delimiter != '\t' && h.padded()
	err = create(body+".even", func(out *bufio.Writer) error {
		for ctx.Err() == nil {
			limit.reset()
			row, err := r.Read()
			if _, malformed := errors.AsType[*csv.ParseError](err); malformed {
				return refuse(name, `a quote is not closed, or stands inside a value: put such values in quotes and write each inner quote as ""`)
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil {
				for i, cell := range row[:min(len(row), len(h.names))] {
					if !utf8.ValidString(cell) && wanted.skips(h.names[i]) {
						row[i] = "?"
					}
				}
				err = writeEven(out, name, row, h)
			}
			if err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	return scratchFailure(os.Rename(body+".even", body))
}

func writeEven(out *bufio.Writer, name string, row []string, h header) error {
	width := len(h.names)
	switch {
	case filled(row) == 0:
		return nil
	case slices.ContainsFunc(row, func(cell string) bool { return !utf8.ValidString(cell) }):
		return refuse(name, notUTF8)
	case len(row) > width && filled(row[width:]) > 0:
		return refuse(name, "a row has more values than the header has columns: put values that contain %q in quotes", h.delimiter)
	case len(row) < width && filled(h.names[len(row):]) > 0:
		return refuse(name, "a row has fewer values than the header has columns: complete it, or remove notes and totals that are not rows")
	}
	line := out.AvailableBuffer()
	for i := range width {
		if i > 0 {
			line = append(line, byte(h.delimiter))
		}
		if i < len(row) {
			line = append(append(append(line, '"'), strings.ReplaceAll(row[i], `"`, `""`)...), '"')
		}
	}
	_, err := out.Write(append(line, '\n'))
	return err
}
