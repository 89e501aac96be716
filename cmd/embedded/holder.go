package embedded

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/ledger/bus"
	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/memory"
	"github.com/sluice/sluice/limiter/remote"
)

// keep spares a sink that is only a moment behind from reading the archive.
const keep = 10 * time.Second

// holder is what the process with the lock runs for all of them.
type holder struct {
	dir       stateDir
	server    *bus.Server
	bus       *bus.Bus
	limiter   limiter.Limiter
	forwarder *forwarder.Forwarder
	listener  net.Listener
	dismiss   context.CancelFunc
	guests    sync.WaitGroup
}

func startHolder(ctx context.Context, dir stateDir, retention time.Duration, logger *slog.Logger) (_ *holder, err error) {
	h := &holder{dir: dir}
	if h.server, err = bus.StartServer(dir.path(streamDir), logger); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			h.stopBus()
		}
	}()
	if h.bus, err = bus.ConnectEmbedded(ctx, h.server.Dial, bus.Config{}); err != nil {
		return nil, err
	}
	h.forwarder, err = forwarder.Start(ctx, forwarder.Config{
		Bus: h.bus, Logger: logger, ArchiveDir: dir.path(archiveDir),
		Archive: &forwarder.Archive{Name: "archive", Retention: retention, Keep: keep, Sole: true},
	})
	if err != nil {
		return nil, err
	}
	if h.listener, err = listen(dir); err != nil {
		return nil, errors.Join(err, h.forwarder.Close())
	}
	h.limiter = memory.New(History(h.bus), time.Now)
	serving, dismiss := context.WithCancel(context.Background())
	h.dismiss = dismiss
	h.guests.Go(func() { h.accept(serving) })
	return h, nil
}

// History reads a limiter's budgets back from the ledger's totals.
func History(b *bus.Bus) limiter.History {
	return func(ctx context.Context, key string) ([]limiter.Spend, error) {
		spent, err := b.Spent(ctx, key, time.Now().Add(-limiter.BudgetWindow))
		spends := make([]limiter.Spend, len(spent))
		for i, s := range spent {
			spends[i] = limiter.Spend(s)
		}
		return spends, err
	}
}

func (h *holder) accept(ctx context.Context) {
	for {
		conn, err := h.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, for now
			continue
		}
		h.guests.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			h.serve(conn)
		})
	}
}

// serve reports no errors: each means that the guest has gone or will dial again.
func (h *holder) serve(conn net.Conn) {
	var service [1]byte
	if _, err := io.ReadFull(conn, service[:]); err != nil {
		return
	}
	if _, err := conn.Write(service[:]); err != nil {
		return
	}
	switch service[0] {
	case serviceWatch:
		_, _ = io.Copy(io.Discard, conn)
	case serviceLimiter:
		remote.Serve(conn, h.limiter)
	case serviceBus:
		server, err := h.server.Dial()
		if err != nil {
			return
		}
		relay := func(to, from net.Conn) {
			_, _ = io.Copy(to, from)
			_, _ = to.Close(), from.Close()
		}
		h.guests.Go(func() { relay(server, conn) })
		relay(conn, server)
	}
}

// stop sends the guests away first, so that nothing is added to the stream
// while it is drained and no limit is granted once another may hold the lock.
func (h *holder) stop() error {
	err := errors.Join(h.listener.Close(), os.RemoveAll(h.dir.path(runDir, socketFile)))
	h.dismiss()
	h.guests.Wait()
	err = errors.Join(err, h.forwarder.Close())
	h.stopBus()
	return err
}

func (h *holder) stopBus() {
	if h.bus != nil {
		h.bus.Close()
	}
	h.server.Close()
}
