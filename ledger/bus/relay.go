package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// relaySubject is the root of what replicas say to each other. No stream keeps it.
const relaySubject = "sluice.relay."

// Listen hands each message on a topic to handle, one at a time, until stop is called.
func (b *Bus) Listen(topic string, handle func(message []byte) (reply []byte)) (stop func(), err error) {
	subscription, err := b.conn.Subscribe(relaySubject+topic, func(msg *nats.Msg) {
		if reply := handle(msg.Data); msg.Reply != "" {
			_ = msg.Respond(reply) // the asker times out
		}
	})
	if err != nil {
		return nil, err
	}
	return func() { _ = subscription.Unsubscribe() }, nil // it fails only on a closed connection
}

// Ask returns the reply of a topic's one listener, or nothing if there is none.
func (b *Bus) Ask(ctx context.Context, topic string, message []byte) ([]byte, error) {
	ctx, done := b.within(ctx, requestTimeout)
	defer done()
	// A new listener takes a moment to become known across a cluster.
	for pause := 10 * time.Millisecond; pause < time.Second/2; pause *= 2 {
		reply, err := b.conn.RequestWithContext(ctx, relaySubject+topic, message)
		if err == nil {
			return reply.Data, nil
		} else if !errors.Is(err, nats.ErrNoResponders) {
			return nil, err
		}
		time.Sleep(pause)
	}
	return nil, nil
}

// Tell sends a message to every listener on a topic.
func (b *Bus) Tell(topic string, message []byte) error {
	return b.conn.Publish(relaySubject+topic, message)
}
