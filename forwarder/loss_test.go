package forwarder

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/forwarder/archive"
	"github.com/sluice/sluice/ledger/bus"
	"github.com/sluice/sluice/ledger/bus/bustest"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

func TestRecordsAreNotSkippedAfterTheStreamHasLostItsEnd(t *testing.T) {
	t.Parallel()
	// The stream ends before, and after, where it once did.
	for _, later := range []int{1, 200} {
		t.Run(fmt.Sprint(later), func(t *testing.T) {
			t.Parallel()
			streams, dir, siem := t.TempDir(), t.TempDir(), &receiver{}
			b, stopBus := bustest.Start(t, streams, bus.Config{})
			makeCalls(t, b, 10)
			stopBus()
			restore := bustest.BackUpAudit(t, streams)
			b, stopBus = bustest.Start(t, streams, bus.Config{})
			_, stop := start(t, b, dir, siem.route("siem"))
			makeCalls(t, b, 40)
			siem.awaitCopyOf(t, b, dir)
			stop()
			stopBus()

			restore()
			b, _ = bustest.Start(t, streams, bus.Config{})
			makeCalls(t, b, later)
			start(t, b, dir, siem.route("siem"))
			siem.awaitCopyOf(t, b, dir)
			if calls := lt.Verified(t, siem.text()).Calls; calls != uint64(50+later) {
				t.Errorf("%d calls", calls)
			}
		})
	}
}

func TestASinkFromTheStartGetsWhatIsOlderThanTheStream(t *testing.T) {
	t.Parallel()
	dir, all := t.TempDir(), &receiver{}
	lost, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	_, stop := start(t, lost, dir)
	makeCalls(t, lost, 10)
	stop()

	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	route := all.route("all")
	route.FromStart = true
	start(t, b, dir, route)
	makeCalls(t, b, 20)
	all.awaitCopyOf(t, b, dir)
}

// archiveAndKeep archives what the stream holds, and trims none of it.
func archiveAndKeep(t *testing.T, b *bus.Bus, dir string) {
	t.Helper()
	f := lt.Must(Start(t.Context(), Config{Bus: b, Logger: quiet, ArchiveDir: dir, Archive: &Archive{Keep: 1 << 50}}))(t)
	lt.Check(t, errors.Join(Archived(t.Context(), b), f.Close()))
}

func TestAnAdoptedFolderGetsWhatItLostAndIsTheOnlyArchive(t *testing.T) {
	t.Parallel()
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	dir, backup := t.TempDir(), t.TempDir()
	makeCalls(t, b, 20)
	archiveAndKeep(t, b, dir)
	whole := archived(t, b, dir)
	// The backup's segment is older than its archive.json.
	lt.Check(t, os.CopyFS(backup, os.DirFS(dir)))
	segment := lt.Must(filepath.Glob(filepath.Join(backup, "*.ndjson")))(t)[0]
	lt.Check(t, os.Truncate(segment, int64(bytes.IndexByte(whole, '\n')+1)))

	lt.Check(t, Adopt(t.Context(), b, backup))
	p, _, err := lt.Must(b.Sinks(t.Context()))(t).Progress(t.Context(), archiveKey)
	lt.Check(t, err)
	if err := archive.Holds(dir, p.Place); !errors.Is(err, archive.ErrOther) {
		t.Errorf("the former folder can still take over: %v", err)
	}
	archiveAndKeep(t, b, backup)
	if got := archived(t, b, backup); !bytes.Equal(got, whole) {
		t.Errorf("the adopted folder has %d bytes of %d", len(got), len(whole))
	}
}
