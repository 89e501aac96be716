package archive

import (
	"bytes"
	"iter"
	"slices"

	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
)

const batchBytes = 4 << 20

// Find returns the place from which a sink lacks the lines, given the archive's
// end. It is not whole if segments from there on have been deleted or moved away.
func Find(dir string, p bus.Progress, end bus.Place) (from bus.Place, whole bool, err error) {
	segments, err := listSegments(dir)
	if err != nil {
		return from, false, err
	}
	switch {
	case p.Place.Archive == end.Archive:
		from = p.Place
	case p.Writer != "":
		if from, err = findRecord(segments, p); err != nil || from.Segment == 0 {
			return from, false, err
		}
	default:
		return from, p.Place.Archive == "", nil
	}
	left := slices.DeleteFunc(segments, func(s segment) bool { return s.number < from.Segment || s.number > end.Segment })
	return from, from.Segment+uint64(len(left)) > end.Segment, nil
}

// findRecord returns the place after a sink's last record. That is in the first
// segment it reads, unless the record was in the stream twice or the stream was lost.
func findRecord(segments []segment, p bus.Progress) (bus.Place, error) {
	r := newReader(cursor{})
	for i, s := range slices.Backward(segments) {
		if s.first > p.Through.Seq {
			continue
		}
		r.cursor = cursor{Segment: s.number}
		for line, err := range r.lines(segments[i : i+1]) {
			if err != nil {
				return bus.Place{}, err
			}
			if record, err := ledger.Parse(line); err == nil && record.Seq == p.Record && string(record.Writer) == p.Writer {
				return bus.Place{Segment: r.Segment, Offset: r.Offset}, nil
			}
		}
	}
	return bus.Place{}, nil
}

// Batch is lines of the archive, as messages with no position.
type Batch struct {
	Messages []bus.Message
	// End is the place after the last of them.
	End bus.Place

	lines, bytes int
	writer       []byte
}

// Batches yields the lines between two places, some MiB and so many lines at a
// time at most. Zero places are the archive's start and end.
func Batches(dir string, from, to bus.Place, maxLines int) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		segments, err := listSegments(dir)
		if err != nil {
			yield(Batch{}, err)
			return
		}
		var batch Batch
		r := newReader(cursor{from.Segment, from.Offset})
		for line, err := range r.lines(segments) {
			if err != nil {
				yield(Batch{}, err)
				return
			}
			if to.Segment > 0 && (r.Segment > to.Segment || r.Segment == to.Segment && r.Offset > to.Offset) {
				break
			}
			batch.add(line)
			batch.End = bus.Place{Archive: to.Archive, Segment: r.Segment, Offset: r.Offset}
			if batch.lines >= maxLines || batch.bytes >= batchBytes {
				if !yield(batch, nil) {
					return
				}
				batch = Batch{}
			}
		}
		if batch.lines > 0 {
			yield(batch, nil)
		}
	}
}

func (b *Batch) add(line []byte) {
	record, _ := ledger.Parse(line) // a line that is no record has no writer
	if b.lines == 0 || !bytes.Equal(record.Writer, b.writer) {
		b.Messages, b.writer = append(b.Messages, bus.Message{}), append(b.writer[:0], record.Writer...)
	}
	last := &b.Messages[len(b.Messages)-1]
	last.Lines = append(append(last.Lines, line...), '\n')
	b.lines, b.bytes = b.lines+1, b.bytes+len(line)
}
