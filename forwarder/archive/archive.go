// Package archive is the disk archive: the sink that keeps the ledger's exact
// lines in numbered segments, each line once, and the reader of those segments.
package archive

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
)

const segmentAge = 24 * time.Hour

// Config configures New.
type Config struct {
	Dir string
	// Retention, if positive, is how long a closed segment is kept after its last write.
	Retention time.Duration
	// SegmentBytes is the size at which a segment is closed. The default is 64 MiB.
	SegmentBytes int64
	// Copy is for a directory that is fed from other archives or several streams.
	// It tells repeats by their records alone, and not by their positions.
	Copy   bool
	Logger *slog.Logger
}

// Sink writes the archive. The open segment outlives the process, so that
// short-lived ones share it, and several may write in turn.
type Sink struct {
	cfg Config
	// name tells this Sink from others on the directory, and identity the archive from others.
	name, identity string
	// state is nil until the first write, and again after one that failed.
	state   *state
	segment segment
	file    *os.File // nil when there is no open segment
	pending []byte

	untidy  chan struct{}
	tidying sync.WaitGroup
}

// New makes the directory. It reads nothing until the first write.
func New(cfg Config) (*Sink, error) {
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the archive: %w", err)
	}
	cfg.SegmentBytes = cmp.Or(cfg.SegmentBytes, 64<<20)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	s := &Sink{cfg: cfg, name: rand.Text(), untidy: make(chan struct{}, 1)}
	s.tidying.Go(func() {
		for range s.untidy {
			var oldest time.Time
			if cfg.Retention > 0 {
				oldest = time.Now().Add(-cfg.Retention)
			}
			if err := tidy(cfg.Dir, oldest); err != nil {
				cfg.Logger.Warn("closed segments of the archive could not be compressed or expired", "error", err)
			}
		}
	})
	return s, nil
}

// Write appends the records that the archive lacks, and syncs them.
func (s *Sink) Write(ctx context.Context, messages []bus.Message) error {
	return s.inTurn(ctx, func(now time.Time) error { return s.write(messages, now) })
}

// End returns the place after the archive's last line.
func (s *Sink) End(ctx context.Context) (end bus.Place, err error) {
	err = s.inTurn(ctx, func(now time.Time) error {
		if s.file == nil {
			if err := s.rotate(now, 1); err != nil {
				return err
			}
		}
		end = bus.Place{Archive: s.identity, Segment: s.segment.number, Offset: s.state.Cursor.Offset, File: filepath.Base(s.segment.path)}
		return nil
	})
	return end, err
}

// Renew is End for a directory that takes the place of another, or has lost lines.
// It gets a new identity, so that neither the one it was copied from nor a place
// in that is taken for it. Its state is read from the segments, which may be older.
func (s *Sink) Renew(ctx context.Context) (bus.Place, error) {
	err := s.inTurn(ctx, func(now time.Time) error {
		for _, name := range []string{stateFile, identityFile} {
			if err := os.RemoveAll(filepath.Join(s.cfg.Dir, name)); err != nil {
				return err
			}
		}
		return s.recover(now)
	})
	if err != nil {
		return bus.Place{}, err
	}
	return s.End(ctx)
}

// inTurn runs a change under the directory's lock, with a state that is up to date.
func (s *Sink) inTurn(ctx context.Context, change func(now time.Time) error) error {
	unlock, wasLast, err := takeTurn(ctx, s.cfg.Dir, s.name)
	if err != nil {
		return err
	}
	defer unlock()
	now := time.Now()
	if s.state == nil || !wasLast || s.moved() {
		err = s.recover(now)
	}
	if err == nil {
		err = change(now)
	}
	if err != nil {
		// Memory may be ahead of the disk, so the next write starts as after a crash.
		s.state = nil
		return errors.Join(err, s.closeFile())
	}
	return nil
}

func (s *Sink) write(messages []bus.Message, now time.Time) error {
	if s.file == nil || s.state.Cursor.Offset >= s.cfg.SegmentBytes || now.Sub(s.segment.begun) >= segmentAge {
		if err := s.rotate(now, messages[0].Seq); err != nil {
			return err
		}
	}
	s.pending = s.pending[:0]
	for _, m := range messages {
		if s.cfg.Copy || !s.state.Through.Covers(m.Position) {
			s.collect(m.Lines, now)
			s.state.Through.Advance(m.Position)
		}
	}
	_, err := s.file.Write(s.pending)
	if err = errors.Join(err, s.file.Sync()); err != nil {
		// Lines that failed to sync can still be read back, and must not pass for archived.
		return errors.Join(err, s.file.Truncate(s.state.Cursor.Offset))
	}
	s.state.Cursor.Offset += int64(len(s.pending))
	return nil
}

// moved reports whether the open segment has been deleted, replaced or cut by
// something else, so that records do not go to a file that nobody can read.
func (s *Sink) moved() bool {
	if s.file == nil {
		return false
	}
	held, heldErr := s.file.Stat()
	named, namedErr := os.Stat(s.segment.path)
	return heldErr != nil || namedErr != nil || !os.SameFile(held, named) || named.Size() != s.state.Cursor.Offset
}

// collect adds a message's new lines to pending. A line that is no record is
// kept too, for verification to report.
func (s *Sink) collect(lines []byte, now time.Time) {
	forget := now.Add(rememberOthers)
	for line := range bytes.Lines(lines) {
		line = bytes.TrimSuffix(line, []byte("\n"))
		record, err := ledger.Parse(line)
		if record.Is(ledger.EventStop) {
			forget = now.Add(rememberStopped)
		}
		if err != nil || s.state.admit(record, forget) {
			s.pending = append(append(s.pending, line...), '\n')
		}
	}
}

// recover learns the lines written since the state was saved, and reopens the last segment.
func (s *Sink) recover(now time.Time) error {
	err := s.closeFile()
	if err == nil {
		s.identity, err = identify(s.cfg.Dir)
	}
	if err != nil {
		return err
	}
	state, err := loadState(s.cfg.Dir)
	if err != nil {
		return err
	}
	segments, err := listSegments(s.cfg.Dir)
	if err != nil {
		return err
	}
	r := newReader(state.Cursor)
	for line, err := range r.lines(segments) {
		if err != nil {
			return err
		}
		if record, err := ledger.Parse(line); err == nil {
			state.admit(record, now.Add(rememberOthers))
		}
	}
	state.Cursor, s.state = r.cursor, state
	s.requestTidy()
	if n := len(segments); n > 0 && segments[n-1].plain && segments[n-1].number == r.Segment {
		return s.reopen(segments[n-1])
	}
	return nil
}

func (s *Sink) reopen(last segment) error {
	file, err := os.OpenFile(last.path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	end := s.state.Cursor.Offset
	var before [1]byte
	if _, err := file.ReadAt(before[:], end-1); end > 0 && (err != nil || before[0] != '\n') {
		// Something else changed the segment. It is left as found, and a new one begun.
		return file.Close()
	}
	s.segment, s.file = last, file
	// What follows the cursor is a torn line. It was never acknowledged, so it comes again.
	// What precedes it may never have been synced.
	return errors.Join(file.Truncate(end), file.Sync())
}

func (s *Sink) rotate(now time.Time, firstSeq uint64) error {
	if err := s.closeFile(); err != nil {
		return err
	}
	next := newSegment(s.cfg.Dir, s.state.Cursor.Segment+1, now, firstSeq)
	file, err := os.OpenFile(next.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	s.segment, s.file, s.state.Cursor = next, file, cursor{Segment: next.number}
	// Saving also syncs the directory, and with it the new name.
	if err := s.state.save(s.cfg.Dir, now); err != nil {
		return err
	}
	s.requestTidy()
	return nil
}

func (s *Sink) requestTidy() {
	select {
	case s.untidy <- struct{}{}:
	default:
	}
}

func (s *Sink) closeFile() error {
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// Close saves the state and waits for the closed segments to be compressed.
func (s *Sink) Close() error {
	var err error
	if s.state != nil {
		err = s.inTurn(context.Background(), func(now time.Time) error { return s.state.save(s.cfg.Dir, now) })
	}
	close(s.untidy)
	s.tidying.Wait()
	return errors.Join(err, s.closeFile())
}
