package datafile

import (
	"bytes"
	"encoding/csv"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxHead is how far into a file its header may end.
	maxHead = 1 << 20
	// headRows is how many rows are weighed to find the header.
	headRows = 100
	// undivided is the delimiter of a file with one column.
	undivided = '\x1f'
)

// header is a line that may be the file's header, split by one delimiter.
type header struct {
	delimiter rune
	names     []string
	end       int // the offset of the line after it
}

// findHeader picks the delimiter and the header, which may come after a title.
// DuckDB's sniffer is not used because it skips rows to make a guess fit.
func findHeader(head []byte, wanted wanted) (best header, found bool) {
	// One byte for another, so that offsets hold.
	head = bytes.ReplaceAll(bytes.ReplaceAll(head, []byte("\r\n"), []byte("\x00\n")), []byte("\r"), []byte("\n"))
	head = bytes.ReplaceAll(head, []byte("\x00\n"), []byte("\r\n"))
	bestScore := 0
	for _, delimiter := range []rune{undivided, ',', ';', '\t', '|'} {
		rows := split(head, delimiter)
		if len(rows) == 0 {
			continue
		}
		candidate, score := byShape(rows)
		if len(wanted) > 0 {
			candidate, score = byNames(rows, wanted)
		}
		if score > bestScore {
			best, bestScore = candidate, score
		}
	}
	return best, bestScore > 0
}

func split(head []byte, delimiter rune) (rows []header) {
	r := csv.NewReader(bytes.NewReader(head))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes = delimiter, -1, true
	for len(rows) < headRows {
		names, err := r.Read()
		if err != nil {
			break
		}
		if filled(names) > 0 {
			rows = append(rows, header{delimiter, names, int(r.InputOffset())})
		}
	}
	return rows
}

// byNames takes the first row that has the most declared names.
func byNames(rows []header, wanted wanted) (best header, score int) {
	for _, row := range rows {
		seen := map[string]bool{}
		for _, name := range row.names {
			if name = loose(name); wanted[name] {
				seen[name] = true
			}
		}
		if len(seen) > score {
			best, score = row, len(seen)
		}
	}
	return best, score
}

var startsLikeValue = regexp.MustCompile(`^\s*[-+]?\d`)

// byShape takes the first row that is not a title: one that starts in the first
// cell and fills at most half of the usual width. Wide, regular rows score best.
func byShape(rows []header) (header, int) {
	count, width := map[int]int{}, 0
	for _, row := range rows {
		n := len(row.names)
		if count[n]++; count[n] > count[width] || count[n] == count[width] && n > width {
			width = n
		}
	}
	at := slices.IndexFunc(rows, func(row header) bool { return blank(row.names[0]) || 2*filled(row.names) > width })
	if at < 0 || at > 0 && slices.ContainsFunc(rows[at].names, startsLikeValue.MatchString) {
		at = 0 // that row is data, so what looked like a title is the header
	}
	if len(rows[at].names) == 1 {
		return rows[at], 1
	}
	return rows[at], count[width]*maxHead + width
}

func blank(cell string) bool { return strings.TrimSpace(cell) == "" }

func filled(cells []string) (n int) {
	for _, cell := range cells {
		if !blank(cell) {
			n++
		}
	}
	return n
}

// padded reports a file laid out with spaces beside its delimiters, in which
// the spaces around a value are not part of it.
func (h header) padded() bool {
	for i := 1; i < len(h.names); i++ {
		if !strings.HasSuffix(h.names[i-1], " ") && !strings.HasPrefix(h.names[i], " ") {
			return false
		}
	}
	return len(h.names) > 1
}
