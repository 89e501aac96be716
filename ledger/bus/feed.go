package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// feedStream holds single records for outside consumers, who filter by subject.
	feedStream  = "SLUICE_RECORDS"
	feedSubject = "sluice.records."

	// longestName keeps a subject well within a server's limit on a protocol line.
	longestName = 200
)

// ErrTooLarge says that a server takes no message of that size.
var ErrTooLarge = nats.ErrMaxPayload

// Feed publishes records one by one, for one goroutine. It makes its stream when
// it is first used.
type Feed struct {
	bus *Bus
	// remote is set if the connection is the feed's own.
	remote *Remote
	open   bool
}

// FeedItem is one message of a feed.
type FeedItem struct {
	// Names are the tokens of its subject, and may be any text.
	Names []string
	// ID lets the server drop a prompt repeat.
	ID   string
	Data []byte
}

// Feed returns a feed on this connection.
func (b *Bus) Feed() *Feed { return &Feed{bus: b} }

// Feed returns a feed that connects when it is first used.
func (r Remote) Feed() *Feed { return &Feed{remote: &r} }

// Publish returns nil once all the items are stored. They are sent in order.
func (f *Feed) Publish(ctx context.Context, items []FeedItem) (err error) {
	if f.bus == nil {
		if f.bus, err = dial(f.remote.URL, 0, f.remote.options()); err != nil {
			return err
		}
	}
	if !f.open {
		cfg := jetstream.StreamConfig{Name: feedStream, Subjects: []string{feedSubject + ">"}, MaxAge: 7 * 24 * time.Hour, MaxBytes: 1 << 30}
		if _, err := f.bus.openStream(ctx, cfg); err != nil {
			return err
		}
	}
	err = f.publish(ctx, items)
	f.open = err == nil
	return err
}

func (f *Feed) publish(ctx context.Context, items []FeedItem) error {
	ctx, done := f.bus.within(ctx, 2*requestTimeout)
	defer done()
	var acks errgroup.Group
	for _, item := range items {
		ack, err := f.bus.js.PublishMsgAsync(&nats.Msg{Subject: subjectOf(item.Names), Data: item.Data},
			jetstream.WithMsgID(item.ID), jetstream.WithRetryAttempts(0))
		if err != nil {
			return errors.Join(err, acks.Wait())
		}
		acks.Go(func() error {
			select {
			case <-ack.Ok():
				return nil
			case err := <-ack.Err():
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}
	return acks.Wait()
}

// subjectOf gives each name one token, and different names different tokens.
func subjectOf(names []string) string {
	tokens := make([]string, len(names))
	for i, name := range names {
		var escaped []byte
		for _, c := range []byte(name[:min(len(name), longestName)]) {
			if c == '-' || c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' {
				escaped = append(escaped, c)
			} else {
				escaped = fmt.Appendf(escaped, "%%%02X", c)
			}
		}
		switch tokens[i] = string(escaped); {
		case name == "":
			tokens[i] = "~"
		case len(name) > longestName:
			tokens[i] = "~" + token(name)
		}
	}
	return feedSubject + strings.Join(tokens, ".")
}

// Close ends the feed's own connection.
func (f *Feed) Close() {
	if f.remote != nil && f.bus != nil {
		f.bus.Close()
	}
}
