// Package relay carries messages between the replicas of a fleet.
//
// A replica that takes one acts for a caller without seeing its credential, and
// some hold an answer's rows. So they are encrypted and authenticated: access to
// NATS is not enough to read one or to send one.
package relay

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"slices"

	"github.com/go-json-experiment/json"
)

// Bus passes bytes between replicas, and stores nothing.
type Bus interface {
	// Listen hands each message on a topic to handle, one at a time, until stop is called.
	Listen(topic string, handle func(message []byte) (reply []byte)) (stop func(), err error)
	// Ask returns the reply of the one listener, or nothing if there is none.
	Ask(ctx context.Context, topic string, message []byte) (reply []byte, err error)
	// Tell sends a message to every listener.
	Tell(topic string, message []byte) error
}

// Courier is a Bus with the key that the replicas share.
type Courier struct {
	bus  Bus
	aead cipher.AEAD
}

// New takes a key of 32 bytes.
func New(bus Bus, key []byte) (*Courier, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Courier{bus, aead}, err
}

// A request is bound to its topic, and a reply to its request.
func requestContext(topic string) []byte { return []byte("request v1 " + topic) }

func replyContext(request []byte) []byte {
	const tagBytes = 16
	return slices.Concat([]byte("reply v1 "), request[len(request)-tagBytes:])
}

func seal[T any](c *Courier, value T, context []byte) ([]byte, error) {
	plain, err := json.Marshal(value)
	return c.aead.Seal(nil, nil, plain, context), err
}

func open[T any](c *Courier, sealed, context []byte) (value T, err error) {
	plain, err := c.aead.Open(nil, nil, sealed, context)
	if err == nil {
		err = json.Unmarshal(plain, &value)
	}
	return value, err
}

// Listen answers the messages on a topic, one at a time, and ignores any that is not a replica's.
func Listen[Request, Reply any](c *Courier, topic string, handle func(Request) Reply) (stop func(), err error) {
	return c.bus.Listen(topic, func(message []byte) []byte {
		request, err := open[Request](c, message, requestContext(topic))
		if err != nil {
			return nil
		}
		reply, err := seal(c, handle(request), replyContext(message))
		if err != nil {
			return nil
		}
		return reply
	})
}

// Ask returns the reply of a topic's one listener, or the zero Reply if there is none.
func Ask[Reply, Request any](ctx context.Context, c *Courier, topic string, request Request) (reply Reply, err error) {
	message, err := seal(c, request, requestContext(topic))
	if err != nil {
		return reply, err
	}
	sealed, err := c.bus.Ask(ctx, topic, message)
	if err != nil || len(sealed) == 0 {
		return reply, err
	}
	return open[Reply](c, sealed, replyContext(message))
}

// Tell sends a message to every listener on a topic.
func Tell[Request any](c *Courier, topic string, request Request) error {
	message, err := seal(c, request, requestContext(topic))
	if err != nil {
		return err
	}
	return c.bus.Tell(topic, message)
}
