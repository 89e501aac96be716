package datafile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/drivers"
)

const (
	// maxText bounds what a compressed file may expand to.
	maxText = 32 << 30
	// maxRecord bounds one row of a text file.
	maxRecord = 64 << 20
)

// text reads a file as UTF-8, whatever its compression and byte-order mark.
// Its errors are ours.
type text struct {
	ctx    context.Context
	name   string
	source io.Reader
	read   int64
	io.Closer
}

func openText(ctx context.Context, f File) (*text, error) {
	file, err := os.Open(f.Path)
	if err != nil {
		return nil, drivers.Errorf(drivers.Failed, "file %s cannot be opened: check its permissions", f.Name)
	}
	buffered := bufio.NewReaderSize(file, 1<<16)
	var source io.Reader = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		if source, err = gzip.NewReader(buffered); err != nil {
			file.Close()
			return nil, refuse(f.Name, cutShort)
		}
	}
	return &text{ctx: ctx, name: f.Name, source: transform.NewReader(source, unicode.BOMOverride(transform.Nop)), Closer: file}, nil
}

const (
	cutShort = "it is damaged or cut short: save it again"
	notUTF8  = "it is not UTF-8 text: save it as UTF-8 (in a spreadsheet, as \"CSV UTF-8\")"
)

func (t *text) Read(p []byte) (int, error) {
	n, err := t.source.Read(p)
	t.read += int64(n)
	switch {
	case t.ctx.Err() != nil:
		return n, drivers.ErrClosed
	case t.read > maxText:
		return n, refuse(t.name, "it holds more than %d GiB of text: save it as Parquet", maxText>>30)
	case err != nil && !errors.Is(err, io.EOF):
		return n, refuse(t.name, cutShort)
	}
	return n, err
}

// create writes a scratch file. An error that is not ours is taken to be the disk's.
func create(path string, fill func(*bufio.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return scratchFailure(err)
	}
	w := bufio.NewWriterSize(file, 1<<18)
	err = errors.Join(fill(w), w.Flush(), file.Close())
	if ours, ok := errors.AsType[*drivers.Error](err); ok {
		return ours
	}
	return scratchFailure(err)
}

// bounded fails once more than maxRecord bytes are read between two resets, so
// that a parser cannot buffer a whole file as one row.
type bounded struct {
	name   string
	source io.Reader
	read   int
}

func (b *bounded) reset() { b.read = 0 }

func (b *bounded) Read(p []byte) (int, error) {
	if b.read > maxRecord {
		return 0, refuse(b.name, "a row is longer than %d MiB, or a quote is never closed: shorten or close it", maxRecord>>20)
	}
	n, err := b.source.Read(p)
	b.read += n
	return n, err
}
