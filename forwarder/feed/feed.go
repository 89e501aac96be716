// Package feed publishes one record per NATS message, for consumers who filter by subject.
package feed

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
)

// Sink is a forwarder.Receiver. A subject ends in the sink's name, the call's
// decision or else the event, and the expose.
type Sink struct {
	Name   string
	Feed   *bus.Feed
	Format forwarder.Format
}

// Limits implements forwarder.Receiver.
func (Sink) Limits() (records, bytes int) { return 250, 1 << 20 }

// Send implements forwarder.Receiver.
func (s Sink) Send(ctx context.Context, entries []*forwarder.Entry) error {
	items := make([]bus.FeedItem, len(entries))
	for i, e := range entries {
		kind := string(e.Event)
		if e.Is(ledger.EventAccess) {
			kind = string(e.Call().Decision)
		}
		items[i] = bus.FeedItem{Names: []string{s.Name, kind, e.Call().ExposeID}, ID: s.Name + ":" + e.ID(), Data: s.Format.Document(e)}
	}
	err := s.Feed.Publish(ctx, items)
	if errors.Is(err, bus.ErrTooLarge) {
		return fmt.Errorf("%w: %w", forwarder.ErrBadData, err)
	}
	return err
}

// Close implements forwarder.Receiver.
func (s Sink) Close() error {
	s.Feed.Close()
	return nil
}
