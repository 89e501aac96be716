package bus_test

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
	"github.com/sluice/sluice/ledger/bus/bustest"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

func auditStream(t *testing.T, b *bus.Bus) (jetstream.JetStream, jetstream.Stream) {
	t.Helper()
	js := lt.Must(jetstream.New(b.Conn()))(t)
	return js, lt.Must(js.Stream(t.Context(), "SLUICE_AUDIT"))(t)
}

func TestSpendsCountOnceAfterTheStreamHasLostItsEnd(t *testing.T) {
	dir := t.TempDir()
	b, stop := bustest.Start(t, dir, bus.Config{})
	spend(t, b, 1, 1)
	stop()
	restore := bustest.BackUpAudit(t, dir)
	b, stop = bustest.Start(t, dir, bus.Config{})
	spend(t, b, 2, 10)
	spend(t, b, 3, 100)
	lt.Must(b.Fold(t.Context()))(t)
	stop()

	restore()
	b, _ = bustest.Start(t, dir, bus.Config{})
	wantSpent(t, b, "with nothing new", 111)
	spend(t, b, 4, 1000)
	wantSpent(t, b, "under a sequence that was used before", 1111)
	trimAll(t, b)
	wantSpent(t, b, "and folded", 1111)
}

func TestSealsAreSeenInAStreamThatWasMadeAgain(t *testing.T) {
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	for range 3 {
		lt.Check(t, lt.NewWriter(t, b, 0).Close())
	}
	js, stream := auditStream(t, b)
	lt.Check(t, js.DeleteStream(t.Context(), "SLUICE_AUDIT"))
	lt.Must(js.CreateStream(t.Context(), stream.CachedInfo().Config))(t)
	w := lt.NewWriter(t, b, 0)
	lt.Check(t, w.Close())
	if unseen := lt.Must(b.Unseen(t.Context()))(t); len(unseen) != 1 || unseen[0].Writer != w.ID() {
		t.Errorf("the unseen seals are %v, and not that of %s", unseen, w.ID())
	}
}

func TestAReaderNoticesThatItsConsumerHasGone(t *testing.T) {
	t.Parallel()
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	// With such a listener, the server no longer says that nobody answers a request.
	lt.Must(b.Conn().Subscribe(">", func(*nats.Msg) {}))(t)
	sub := lt.Must(b.Subscribe(t.Context(), 1))(t)
	defer sub.Close()
	if messages := lt.Must(sub.Next(t.Context()))(t); len(messages) > 0 {
		t.Fatalf("an empty stream gave %v", messages)
	}
	_, stream := auditStream(t, b)
	for name := range stream.ConsumerNames(t.Context()).Name() {
		lt.Check(t, stream.DeleteConsumer(t.Context(), name))
	}
	spend(t, b, 1, 1)
	if _, err := sub.Next(t.Context()); err == nil {
		t.Error("the reader takes the silence for an idle stream")
	}
}

func TestPingFollowsTheStreamsLimit(t *testing.T) {
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{MaxBytes: ledger.MaxLine})
	spend(t, b, 1, 1)
	if err := b.Ping(t.Context()); !errors.Is(err, ledger.ErrFull) {
		t.Errorf("with no room for the largest batch: %v", err)
	}
	js, stream := auditStream(t, b)
	config := stream.CachedInfo().Config
	for _, config.MaxBytes = range []int64{1 << 30, -1} {
		lt.Must(js.UpdateStream(t.Context(), config))(t)
		if err := b.Ping(t.Context()); err != nil {
			t.Errorf("with a limit of %d: %v", config.MaxBytes, err)
		}
	}
}
