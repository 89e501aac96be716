package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/klauspost/compress/gzip"
)

const (
	compressedSuffix = ".gz"
	partialSuffix    = ".part"
)

// A segment's name is its number, when it was begun, and the stream sequence of
// its first message, from which a sink that fell behind can find its place.
var segmentName = regexp.MustCompile(`^((\d{8,18})_(\d{8}T\d{6}Z)_(\d{1,19})\.ndjson)(\.gz)?$`)

const segmentTime = "20060102T150405Z"

type segment struct {
	// path lacks the suffix of the compressed file.
	path   string
	number uint64
	begun  time.Time
	// first is no more than the stream sequence of any message in it.
	first uint64
	// plain is true while the file is there uncompressed.
	plain bool
}

func newSegment(dir string, number uint64, now time.Time, firstSeq uint64) segment {
	name := fmt.Sprintf("%08d_%s_%d.ndjson", number, now.UTC().Format(segmentTime), firstSeq)
	return segment{path: filepath.Join(dir, name), number: number, begun: now, first: firstSeq, plain: true}
}

// listSegments returns them oldest first.
func listSegments(dir string) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("reading the archive: %w", err)
	}
	var segments []segment
	for _, entry := range entries {
		match := segmentName.FindStringSubmatch(entry.Name())
		if match == nil {
			continue
		}
		number, _ := strconv.ParseUint(match[2], 10, 64) // the pattern admits only what fits
		begun, _ := time.Parse(segmentTime, match[3])    // a bad date makes the segment old
		first, _ := strconv.ParseUint(match[4], 10, 64)
		segments = append(segments, segment{filepath.Join(dir, match[1]), number, begun, first, match[5] == ""})
	}
	// While a segment is being compressed it is there twice, and the plain name sorts first.
	segments = slices.CompactFunc(segments, func(a, b segment) bool { return a.path == b.path })
	slices.SortStableFunc(segments, func(a, b segment) int { return cmp.Compare(a.number, b.number) })
	return segments, nil
}

// open returns the segment's lines from an offset on, whether or not it has
// been compressed since it was listed.
func (s segment) open(offset int64) (io.Reader, io.Closer, error) {
	file, err := os.Open(s.path)
	if err == nil {
		return io.NewSectionReader(file, offset, 1<<62), file, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	if file, err = os.Open(s.path + compressedSuffix); err != nil {
		return nil, nil, err
	}
	lines, err := gzip.NewReader(file)
	if err == nil {
		_, err = io.CopyN(io.Discard, lines, offset)
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s is damaged: %w", file.Name(), err), file.Close())
	}
	return lines, file, nil
}

// compress replaces a closed segment with its gzip, which keeps the time of the last write.
func (s segment) compress() error {
	plain, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer plain.Close()
	info, err := plain.Stat()
	if err != nil {
		return err
	}
	err = replaceFile(s.path+compressedSuffix, func(file *os.File) error {
		packed, err := gzip.NewWriterLevel(file, 2)
		if err != nil {
			return err
		}
		_, err = io.Copy(packed, plain)
		return errors.Join(err, packed.Close(), os.Chtimes(file.Name(), time.Time{}, info.ModTime()))
	})
	if err != nil {
		return err
	}
	return os.Remove(s.path)
}

// replaceFile writes a file whole or not at all, and durably. Its temporary name
// is fixed, so what a kill leaves behind is reused by the next attempt.
func replaceFile(path string, write func(*os.File) error) error {
	file, err := os.OpenFile(path+partialSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// tidy compresses the closed segments and deletes those last written before
// oldest. It deletes only from the start, so what remains has no hole.
func tidy(dir string, oldest time.Time) error {
	lock := flock.New(filepath.Join(dir, tidyLock))
	if locked, err := lock.TryLock(); err != nil || !locked {
		return err // another process is at it
	}
	defer lock.Close()
	segments, err := listSegments(dir)
	if err != nil || len(segments) == 0 {
		return err
	}
	expiring := !oldest.IsZero()
	for _, s := range segments[:len(segments)-1] {
		if s.plain {
			if err := s.compress(); err != nil {
				return err
			}
		}
		if !expiring {
			continue
		}
		info, err := os.Stat(s.path + compressedSuffix)
		if err != nil {
			return err
		}
		if expiring = info.ModTime().Before(oldest); expiring {
			if err := os.Remove(s.path + compressedSuffix); err != nil {
				return err
			}
		}
	}
	return nil
}
