package forwarder

import (
	"errors"
	"flag"
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/forwarder/archive"
	"github.com/sluice/sluice/integration/servers"
	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

// These benchmarks take their size from a flag, and are run with -benchtime 1x.
var (
	benchRecords   = flag.Int("records", 500_000, "the records of BenchmarkArchive and BenchmarkVerify")
	backlogRecords = flag.Int("backlog-records", 10_000_000, "the records of BenchmarkBacklog, which need about 1.1 kB of disk each")
)

// backlog returns a stream with so many calls, in batches as 64 clients make them. Its
// server is a process of its own, so that the time and memory are the forwarder's.
func backlog(b *testing.B, calls int) *bus.Bus {
	const clients = 64
	server := lt.Must(servers.StartNATS(1))(b)
	b.Cleanup(func() { lt.Check(b, server.Close()) })
	log := lt.Must(bus.ConnectRemote(b.Context(), bus.Remote{URL: server.URL()}, bus.Config{MaxBytes: 1 << 38}))(b)
	b.Cleanup(log.Close)
	w := lt.NewWriter(b, log, 0)
	errs := make([]error, clients)
	var callers sync.WaitGroup
	for client := range clients {
		callers.Go(func() {
			for i := client; i < calls && errs[client] == nil; i += clients {
				errs[client] = w.Access(b.Context(), lt.Call(fmt.Sprint(i)))
			}
		})
	}
	callers.Wait()
	lt.Check(b, errors.Join(errors.Join(errs...), w.Close()))
	return log
}

// drain archives a backlog, compression included, and leaves the stream as it is.
func drain(b *testing.B, log *bus.Bus, dir string) {
	lt.Check(b, Adopt(b.Context(), log, dir))
	f := lt.Must(Start(b.Context(), Config{Bus: log, Logger: quiet, ArchiveDir: dir, Archive: &Archive{Keep: 24 * time.Hour}}))(b)
	lt.Check(b, errors.Join(Archived(b.Context(), log), f.Close()))
}

func verify(b *testing.B, dir string, calls int) {
	if report := lt.Must(ledger.Verify(archive.Lines(dir), lt.Options(b)))(b); !report.OK() || report.Calls != uint64(calls) {
		b.Fatalf("%d calls, problems %v", report.Calls, report.Problems)
	}
}

func onOneCore(b *testing.B, work func()) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for b.Loop() {
		work()
	}
	b.ReportMetric(float64(*benchRecords*b.N)/b.Elapsed().Seconds(), "records/s")
}

func BenchmarkArchive(b *testing.B) {
	log, dir := backlog(b, *benchRecords), ""
	onOneCore(b, func() {
		dir = b.TempDir()
		drain(b, log, dir)
	})
	verify(b, dir, *benchRecords)
}

func BenchmarkVerify(b *testing.B) {
	dir := b.TempDir()
	drain(b, backlog(b, *benchRecords), dir)
	onOneCore(b, func() { verify(b, dir, *benchRecords) })
}

// BenchmarkBacklog reports the peak of the Go runtime's memory in each half of a drain.
func BenchmarkBacklog(b *testing.B) {
	log, dir := backlog(b, *backlogRecords), ""
	var samples []uint64
	for b.Loop() {
		dir, samples = b.TempDir(), nil
		done := make(chan struct{})
		go func() {
			defer close(done)
			drain(b, log, dir)
		}()
		for running := true; running; samples = append(samples, memoryInUse()) {
			select {
			case <-done:
				running = false
			case <-time.After(10 * time.Millisecond):
			}
		}
	}
	verify(b, dir, *backlogRecords)
	b.ReportMetric(float64(slices.Max(samples[:(len(samples)+1)/2]))/(1<<20), "MiB-first-half")
	b.ReportMetric(float64(slices.Max(samples[len(samples)/2:]))/(1<<20), "MiB-second-half")
	b.ReportMetric(float64(*backlogRecords*b.N)/b.Elapsed().Seconds(), "records/s")
}

func memoryInUse() uint64 {
	read := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(read)
	return read[0].Value.Uint64() - read[1].Value.Uint64()
}
