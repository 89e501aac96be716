// Package bustest runs a real embedded server for a test.
package bustest

import (
	"log/slog"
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
