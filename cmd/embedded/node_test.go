package embedded

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/forwarder/archive"
	"github.com/sluice/sluice/forwarder/fluid"
	"github.com/sluice/sluice/ledger"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

func open(t testing.TB, cfg Config) *Node {
	t.Helper()
	n := lt.Must(Open(t.Context(), cfg))(t)
	t.Cleanup(func() { lt.Check(t, n.Close()) })
	return n
}

// callOnce is a process that makes one call. It reports whether that was answered.
func callOnce(t testing.TB, cfg Config, limit int64) bool {
	t.Helper()
	n := open(t, cfg)
	id := lt.Must(call(n, limit))(t)
	lt.Check(t, n.Close())
	return id != ""
}

func glob(t *testing.T, pattern ...string) []string {
	t.Helper()
	return lt.Must(filepath.Glob(filepath.Join(pattern...)))(t)
}

func TestShortProcessesShareABudgetASegmentAndAChainOfSeals(t *testing.T) {
	var log bytes.Buffer
	cfg := Config{StateDir: t.TempDir(), Logger: slog.New(slog.NewTextHandler(&log, nil))}
	for i := range 5 {
		if answered := callOnce(t, cfg, 3*callTokens); answered != (i < 3) {
			t.Errorf("call %d of a budget of three: answered is %t", i+1, answered)
		}
	}
	if log.Len() > 0 {
		t.Errorf("nothing went wrong, yet the log has %s", &log)
	}
	segments := glob(t, cfg.StateDir, "audit", "*.ndjson*")
	if len(segments) != 1 {
		t.Fatalf("segments: %v", segments)
	}
	// The holder drains before it exits, so the file is whole without another look at the stream.
	content := lt.Must(os.ReadFile(segments[0]))(t)
	report := audit(t, cfg.StateDir)
	if lines := bytes.Count(content, []byte("\n")); report.Calls != 3 || stopped(report) != 5 || uint64(lines) != report.Records {
		t.Fatalf("%d lines, report %+v", lines, report)
	}

	keys := []ledger.PublicKey{lt.Must(ledger.PublicKeyOf(open(t, cfg).Secret()))(t)}
	for _, gone := range report.Writers[:4] {
		var rest []byte
		for line := range bytes.Lines(content) {
			if string(lt.Must(ledger.Parse(bytes.TrimSpace(line)))(t).Writer) != gone.Writer {
				rest = append(rest, line...)
			}
		}
		problems := lt.Must(ledger.Verify(ledger.Lines(bytes.NewReader(rest)), ledger.VerifyOptions{Keys: keys}))(t).Problems
		if len(problems) != 1 || problems[0].Fault != ledger.MissingWriter || problems[0].Writer != gone.Writer {
			t.Errorf("without writer %s: %v", gone.Writer, problems)
		}
	}
}

func TestTheStreamIsLeftDrained(t *testing.T) {
	cfg := Config{StateDir: t.TempDir()}
	n := open(t, cfg)
	for range 50 {
		lt.Must(call(n, unlimited))(t)
	}
	lt.Check(t, n.Close())
	store := lt.Must(Attach(t.Context(), cfg))(t)
	defer store.Close()
	if extent := lt.Must(store.bus.Extent(t.Context()))(t); extent.First != extent.Last || extent.Last < 50 {
		t.Errorf("want the last seal alone, got %+v", extent)
	}
}

func TestAGuestsRecordsAreArchivedWhenItHasClosed(t *testing.T) {
	cfg := Config{StateDir: t.TempDir()}
	holder := open(t, cfg)
	callOnce(t, cfg, unlimited)
	calls := 0
	for _, err := range archive.Tail(t.Context(), holder.ArchiveDir(), archive.TailOptions{Last: 10, Event: ledger.EventAccess}) {
		lt.Check(t, err)
		calls++
	}
	if calls != 1 {
		t.Errorf("%d calls are archived", calls)
	}
}

// withFiles has a process's calls written to root.
func withFiles(t *testing.T, dir, root string) Config {
	files := lt.Must(fluid.New(root, fluid.Rotation{}, slog.New(slog.DiscardHandler)))(t)
	route := forwarder.Route{Name: "files", Variant: filepath.Base(root), Receiver: files, Wants: fluid.Wants}
	return Config{StateDir: dir, Sinks: []Sink{{Route: route, OwnCalls: true}}}
}

func TestEachProcessGetsItsOwnFluidRoot(t *testing.T) {
	dir, roots := t.TempDir(), t.TempDir()
	lt.Must(call(open(t, Config{StateDir: dir}), unlimited))(t)
	for _, name := range []string{"a", "b", "b", "a"} {
		callOnce(t, withFiles(t, dir, filepath.Join(roots, name)), unlimited)
		callOnce(t, Config{StateDir: dir}, unlimited)
	}
	if a, b := glob(t, roots, "a", "*"), glob(t, roots, "b", "*"); len(a) != 2 || len(b) != 2 {
		t.Errorf("a has %v and b has %v", a, b)
	}
	if left := glob(t, dir, ownersDir, "*"); len(left) > 0 {
		t.Errorf("stopped writers left %v", left)
	}
}

func TestAFluidRootThatCannotBeWrittenDelaysNoOtherAndGetsItsCallsLater(t *testing.T) {
	dir, roots := t.TempDir(), t.TempDir()
	broken := filepath.Join(roots, "broken")
	n := open(t, withFiles(t, dir, broken))
	lt.Check(t, errors.Join(os.Remove(broken), os.WriteFile(broken, nil, 0o600)))
	lt.Must(call(n, unlimited))(t)
	callOnce(t, withFiles(t, dir, filepath.Join(roots, "sound")), unlimited)
	lt.Check(t, errors.Join(n.Close(), os.Remove(broken))) // which empties the stream
	callOnce(t, withFiles(t, dir, broken), unlimited)
	if late, sound := glob(t, broken, "*"), glob(t, roots, "sound", "*"); len(late) != 2 || len(sound) != 1 {
		t.Errorf("the mended root has %v and the other %v", late, sound)
	}
}

func TestAnArchiveThatWasDeletedIsBegunAgain(t *testing.T) {
	cfg := Config{StateDir: t.TempDir()}
	callOnce(t, cfg, unlimited)
	lt.Check(t, os.RemoveAll(filepath.Join(cfg.StateDir, archiveDir)))
	callOnce(t, cfg, unlimited)
	content := lt.Must(os.ReadFile(glob(t, cfg.StateDir, archiveDir, "*.ndjson")[0]))(t)
	if calls := lt.Payloads[ledger.Access](t, content, ledger.EventAccess); len(calls) != 1 {
		t.Errorf("%d calls are archived", len(calls))
	}
}

func TestEverythingIsPrivate(t *testing.T) {
	top := filepath.Join(t.TempDir(), "top")
	n := open(t, withFiles(t, filepath.Join(top, "state"), filepath.Join(top, "fluid")))
	callOnce(t, withFiles(t, filepath.Join(top, "state"), filepath.Join(top, "fluid")), unlimited)
	lt.Check(t, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// The server's temporary files come and go.
		if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return nil
	}))
	if bytes.Equal(n.Secret(), n.PseudonymKey()) {
		t.Error("the secret is also the pseudonym key")
	}
}

func TestARotatedSecretLeavesTheArchiveVerifiable(t *testing.T) {
	cfg := Config{StateDir: t.TempDir()}
	for _, letter := range []string{"a", "b"} {
		cfg.Secret = []byte(strings.Repeat(letter, 32))
		callOnce(t, cfg, unlimited)
	}
	audit(t, cfg.StateDir)
	if _, err := os.Stat(filepath.Join(cfg.StateDir, secretFile)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a secret was written though one was given: %v", err)
	}
	store := lt.Must(Attach(t.Context(), cfg))(t)
	defer store.Close()
	if keys := lt.Must(store.PublicKeys())(t); len(keys) != 2 || keys[0] != lt.Must(ledger.PublicKeyOf(cfg.Secret))(t) {
		t.Errorf("keys: %v", keys)
	}
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	with := func(name, content string) string {
		dir := t.TempDir()
		lt.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return dir
	}
	for want, cfg := range map[string]Config{
		"pass --state-dir":   {},
		`format "2"`:         {StateDir: with(formatFile, "2\n")},
		"not a directory":    {StateDir: filepath.Join(with("file", ""), "file")},
		"secret has 0 bytes": {StateDir: with(secretFile, "")},
		"openssl rand":       {StateDir: t.TempDir(), Secret: []byte("short")},
	} {
		if _, err := Open(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

// BenchmarkFirstCall reports the time from Open to the first recorded call, and that of Close.
func BenchmarkFirstCall(b *testing.B) {
	used := b.TempDir()
	for name, dir := range map[string]func() string{"new": b.TempDir, "used": func() string { return used }} {
		b.Run(name, func(b *testing.B) {
			var closing float64
			for b.Loop() {
				n := open(b, Config{StateDir: dir()})
				lt.Must(call(n, unlimited))(b)
				b.StopTimer()
				closing += timed(func() { lt.Check(b, n.Close()) })
				b.StartTimer()
			}
			b.ReportMetric(closing/float64(b.N), "ms/close")
		})
	}
}

func timed(f func()) (milliseconds float64) {
	began := time.Now()
	f()
	return time.Since(began).Seconds() * 1000
}
