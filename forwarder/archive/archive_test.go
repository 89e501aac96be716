package archive

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

// stream returns the messages of two writers, one after the other, and their lines.
func stream(t testing.TB, callsEach int) (messages []bus.Message, text []byte) {
	t.Helper()
	var log lt.Log
	for range 2 {
		w := lt.NewWriter(t, &log, 0)
		for i := range callsEach {
			lt.Check(t, w.Access(t.Context(), lt.Call(fmt.Sprint(i))))
		}
		lt.Check(t, w.Close())
	}
	for i, batch := range log.Batches() {
		messages = append(messages, bus.Message{Position: bus.Position{Seq: uint64(i + 1), Time: time.Now()}, Lines: batch.Lines})
	}
	return messages, log.Text()
}

func join(t testing.TB, lines iter.Seq2[[]byte, error]) (text []byte) {
	t.Helper()
	for line, err := range lines {
		lt.Check(t, err)
		text = append(append(text, line...), '\n')
	}
	return text
}

// store writes the messages one at a time, as one process.
func store(t testing.TB, cfg Config, messages []bus.Message) {
	t.Helper()
	s := lt.Must(New(cfg))(t)
	for i := range messages {
		lt.Check(t, s.Write(t.Context(), messages[i:i+1]))
	}
	lt.Check(t, s.Close())
}

func files(t *testing.T, dir, pattern string) []string {
	t.Helper()
	return lt.Must(filepath.Glob(filepath.Join(dir, pattern)))(t)
}

func TestEveryLineIsArchivedOnceWhateverTheCrashes(t *testing.T) {
	messages, want := stream(t, 5)
	lt.Check(t, flag.Set("rapid.seed", "1"))
	lt.Check(t, flag.Set("rapid.checks", "25"))
	rapid.Check(t, func(r *rapid.T) {
		cfg := Config{Dir: t.TempDir(), SegmentBytes: rapid.SampledFrom([]int64{3000, 1 << 20}).Draw(r, "segment")}
		for acked := 0; acked < len(messages); {
			s := lt.Must(New(cfg))(t)
			from := rapid.IntRange(0, acked).Draw(r, "redelivered from")
			to := rapid.IntRange(acked+1, len(messages)).Draw(r, "to")
			if acked > from {
				lt.Check(t, s.Write(t.Context(), messages[from:acked]))
			}
			before := len(join(t, Lines(cfg.Dir)))
			lt.Check(t, s.Write(t.Context(), messages[acked:to]))
			written := int64(len(join(t, Lines(cfg.Dir))) - before)
			if rapid.Bool().Draw(r, "killed") {
				if lost := rapid.Int64Range(0, written).Draw(r, "bytes lost"); lost > 0 {
					lt.Check(t, s.file.Truncate(s.state.Cursor.Offset-lost))
					to = acked
				}
				s.state = nil // so that Close saves nothing
			}
			lt.Check(t, s.Close())
			acked = to
		}
		if got := join(t, Lines(cfg.Dir)); !bytes.Equal(got, want) {
			r.Fatalf("got\n%s\nwant\n%s", got, want)
		}
	})
}

func TestRepeatsAreToldByRecordNotByPlaceInTheStream(t *testing.T) {
	messages, want := stream(t, 2)
	cfg := Config{Dir: t.TempDir()}
	half := len(messages) / 2
	store(t, cfg, messages[:half])

	// The first writer's batches are stored again, with new sequences.
	again := slices.Clone(messages[:half])
	for i := range again {
		again[i].Position = bus.Position{Seq: uint64(100 + i), Time: time.Now()}
	}
	store(t, cfg, again)
	lt.Check(t, os.Remove(filepath.Join(cfg.Dir, stateFile)))
	store(t, cfg, again)

	// The second writer's come from a new stream, with old sequences.
	for i := range messages[half:] {
		messages[half+i].Position = bus.Position{Seq: uint64(i + 1), Time: time.Now().Add(time.Second)}
	}
	store(t, cfg, messages[half:])
	if got := join(t, Lines(cfg.Dir)); !bytes.Equal(got, want) || len(files(t, cfg.Dir, "*.ndjson*")) != 1 {
		t.Errorf("got\n%s", got)
	}
}

func TestClosedSegmentsAreCompressedAndExpire(t *testing.T) {
	messages, want := stream(t, 3)
	cfg := Config{Dir: t.TempDir(), SegmentBytes: 1}
	store(t, cfg, messages)
	packed := files(t, cfg.Dir, "*.ndjson.gz")
	if plain := files(t, cfg.Dir, "*.ndjson"); len(plain) != 1 || len(packed) != len(messages)-1 || !bytes.Equal(join(t, Lines(cfg.Dir)), want) {
		t.Fatalf("plain %v, packed %v", plain, packed)
	}

	foreign := filepath.Join(cfg.Dir, "notes.ndjson.gz")
	lt.Check(t, os.WriteFile(foreign, nil, 0o600))
	for _, path := range []string{packed[0], packed[1], packed[3], foreign} {
		lt.Check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*time.Hour)))
	}
	cfg.Retention = time.Hour
	store(t, cfg, messages[:1])
	if got := join(t, Lines(cfg.Dir)); !bytes.Equal(got, want[len(messages[0].Lines)+len(messages[1].Lines):]) {
		t.Errorf("want all but the first two segments, got\n%s", got)
	}
	lt.Must(os.Stat(foreign))(t)
}

func TestRecordsDoNotGoToADeletedSegment(t *testing.T) {
	messages, _ := stream(t, 1)
	dir := filepath.Join(t.TempDir(), "audit")
	s := lt.Must(New(Config{Dir: dir}))(t)
	defer s.Close()
	lt.Check(t, s.Write(t.Context(), messages[:1]))
	lt.Check(t, os.Rename(dir, dir+".old"))
	lt.Check(t, s.Write(t.Context(), messages[1:2]))
	if got := join(t, Lines(dir)); !bytes.Equal(got, messages[1].Lines) {
		t.Errorf("got\n%s", got)
	}
}

func TestWritersOnOneDirectoryTakeTurnsAndRepeatNothing(t *testing.T) {
	messages, want := stream(t, 20)
	cfg := Config{Dir: t.TempDir(), SegmentBytes: 3000}
	var writers errgroup.Group
	for stride := 1; stride <= 3; stride++ {
		s := lt.Must(New(cfg))(t)
		writers.Go(func() error {
			for batch := range slices.Chunk(messages, stride) {
				for s.Write(t.Context(), batch) != nil && t.Context().Err() == nil {
					t.Log("a writer waited too long for its turn")
				}
			}
			return s.Close()
		})
	}
	lt.Check(t, writers.Wait())
	if got := join(t, Lines(cfg.Dir)); !bytes.Equal(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestNothingIsWrittenDuringAnothersWriteOrInANewerFormat(t *testing.T) {
	messages, _ := stream(t, 0)
	cfg := Config{Dir: t.TempDir()}
	s := lt.Must(New(cfg))(t)
	defer s.Close()
	unlock, _, err := takeTurn(t.Context(), cfg.Dir, "paused")
	lt.Check(t, err)
	if err := s.Write(t.Context(), messages); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("got %v", err)
	}
	unlock()
	lt.Check(t, os.WriteFile(filepath.Join(cfg.Dir, stateFile), []byte(`{"format":2}`), 0o600))
	if err := s.Write(t.Context(), messages); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheArchiveAndAWholeCopyHoldItsEnd(t *testing.T) {
	messages, _ := stream(t, 2)
	dir, stale, whole, other := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	store(t, Config{Dir: dir}, messages[:2])
	lt.Check(t, os.CopyFS(stale, os.DirFS(dir)))
	store(t, Config{Dir: dir}, messages)
	lt.Check(t, os.CopyFS(whole, os.DirFS(dir)))
	store(t, Config{Dir: other}, messages)
	s := lt.Must(New(Config{Dir: dir}))(t)
	defer s.Close()
	end := lt.Must(s.End(t.Context()))(t)
	for dir, want := range map[string]error{dir: nil, whole: nil, stale: ErrOther, other: ErrOther, filepath.Join(other, "absent"): ErrOther} {
		if err := Holds(dir, end); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", dir, err, want)
		}
	}
}

func TestASinkResumesRightAfterItsLastRecord(t *testing.T) {
	messages, want := stream(t, 4)
	cfg := Config{Dir: t.TempDir(), SegmentBytes: 3000}
	store(t, cfg, messages)
	s := lt.Must(New(cfg))(t)
	end := lt.Must(s.End(t.Context()))(t)
	lt.Check(t, s.Close())
	var second bus.Progress
	for i, m := range messages {
		lines := bytes.Split(bytes.TrimSpace(m.Lines), []byte("\n"))
		last := lt.Must(ledger.Parse(lines[len(lines)-1]))(t)
		p := bus.Progress{Through: m.Position, Writer: string(last.Writer), Record: last.Seq}
		from, whole, err := Find(cfg.Dir, p, end)
		lt.Check(t, err)
		var got []byte
		for batch, err := range Batches(cfg.Dir, from, end, 3) {
			lt.Check(t, err)
			for _, m := range batch.Messages {
				got = append(got, m.Lines...)
			}
		}
		if want = want[len(m.Lines):]; !whole || !bytes.Equal(got, want) {
			t.Fatalf("after message %d, whole is %t and the rest is\n%s", m.Seq, whole, got)
		}
		if i == 1 {
			second = p
		}
	}
	lt.Check(t, os.Remove(files(t, cfg.Dir, "*.gz")[1]))
	if _, whole, err := Find(cfg.Dir, second, end); whole || err != nil {
		t.Errorf("without a segment, whole is %t: %v", whole, err)
	}
}

func TestLinesSkipsATornLineButNotAWholeOneWithoutItsNewline(t *testing.T) {
	messages, want := stream(t, 0)
	cfg := Config{Dir: t.TempDir()}
	store(t, cfg, messages)
	path := files(t, cfg.Dir, "*.ndjson")[0]
	lt.Check(t, os.Truncate(path, int64(len(want)-1)))
	if got := join(t, Lines(cfg.Dir)); !bytes.Equal(got, want) {
		t.Errorf("got\n%s", got)
	}
	lt.Check(t, os.Truncate(path, int64(len(want)-2)))
	if report := lt.Verified(t, join(t, Lines(cfg.Dir))); report.Writers[1].Stopped {
		t.Error("the torn seal was read")
	}
}

func TestTailGivesTheLastLinesAndFollowsAcrossSegments(t *testing.T) {
	messages, text := stream(t, 3)
	lines := slices.Collect(bytes.Lines(text))
	cfg := Config{Dir: t.TempDir(), SegmentBytes: 2000}
	half := len(messages) / 2
	store(t, cfg, messages[:half])
	stored := bytes.Count(join(t, Lines(cfg.Dir)), []byte("\n"))
	for last := range stored + 2 {
		want := bytes.Join(lines[max(0, stored-last):stored], nil)
		if got := join(t, Tail(t.Context(), cfg.Dir, TailOptions{Last: last})); !bytes.Equal(got, want) {
			t.Errorf("the last %d:\n%s", last, got)
		}
	}
	calls := join(t, Tail(t.Context(), cfg.Dir, TailOptions{Last: 2, Event: ledger.EventAccess}))
	if got := lt.Payloads[ledger.Access](t, calls, ledger.EventAccess); len(got) != 2 || got[1].RequestID != "2" {
		t.Errorf("the last two calls:\n%s", calls)
	}

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	next := stored - 1
	for line, err := range Tail(ctx, cfg.Dir, TailOptions{Last: 1, Follow: true}) {
		if lt.Check(t, err); !bytes.Equal(line, bytes.TrimSpace(lines[next])) {
			t.Fatalf("line %d is %s", next, line)
		}
		if next++; next == stored {
			store(t, cfg, messages[half:])
		} else if next == len(lines) {
			stop()
		}
	}
	if next != len(lines) {
		t.Errorf("followed to line %d of %d", next, len(lines))
	}
}
