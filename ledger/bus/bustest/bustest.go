// Package bustest runs a real embedded server for a test.
package bustest

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/sluice/sluice/ledger/bus"
	"github.com/sluice/sluice/ledger/ledgertest"
)

// Start runs a server on dir and connects to it, until stop is called or the test ends.
func Start(t testing.TB, dir string, cfg bus.Config) (b *bus.Bus, stop func()) {
	t.Helper()
	server := ledgertest.Must(bus.StartServer(dir, slog.New(slog.DiscardHandler)))(t)
	b = ledgertest.Must(bus.ConnectEmbedded(t.Context(), server.Dial, cfg))(t)
	stop = sync.OnceFunc(func() {
		b.Close()
		server.Close()
	})
	t.Cleanup(stop)
	return b, stop
}

// BackUpAudit copies the audit stream of a stopped server. After restore, the
// stream lacks its newer messages and the other streams do not, as after a power
// cut on a server that does not sync.
func BackUpAudit(t testing.TB, dir string) (restore func()) {
	t.Helper()
	stream, backup := filepath.Join(dir, "jetstream", "$G", "streams", "SLUICE_AUDIT"), t.TempDir()
	ledgertest.Check(t, os.CopyFS(backup, os.DirFS(stream)))
	return func() { ledgertest.Check(t, errors.Join(os.RemoveAll(stream), os.CopyFS(stream, os.DirFS(backup)))) }
}
