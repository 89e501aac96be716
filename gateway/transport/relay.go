package transport

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"

	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/gateway"
)

// Relay carries messages between the replicas of a fleet. It stores nothing.
type Relay interface {
	// Listen hands each message on a topic to handle, one at a time, until stop is called.
	Listen(topic string, handle func(message []byte) (reply []byte)) (stop func(), err error)
	// Ask returns the reply of the one listener, or nothing if there is none.
	Ask(ctx context.Context, topic string, message []byte) (reply []byte, err error)
	// Tell sends a message to every listener.
	Tell(topic string, message []byte) error
}

const cancelTopic = "cancel"

// parcel is a client's message on its way to the replica that it concerns.
type parcel struct {
	Session string         `json:"session,omitzero"`
	Origin  gateway.Origin `json:"origin,omitzero"`
	Message []byte         `json:"message"`
}

// courier signs parcels. The replica that takes one acts in a caller's name
// without seeing its credential, so access to the relay must not be enough to send one.
type courier struct {
	relay Relay
	key   []byte
}

func (c *courier) signature(topic string, body []byte) []byte {
	mac := hmac.New(sha256.New, c.key)
	mac.Write([]byte("relay v1 " + topic + "\n"))
	mac.Write(body)
	return mac.Sum(nil)
}

func (c *courier) seal(topic string, p parcel) ([]byte, error) {
	body, err := json.Marshal(p)
	return append(c.signature(topic, body), body...), err
}

func (c *courier) listen(topic string, take func(parcel) bool) (stop func(), err error) {
	return c.relay.Listen(topic, func(message []byte) []byte {
		var p parcel
		signature, body := message[:min(len(message), sha256.Size)], message[min(len(message), sha256.Size):]
		if hmac.Equal(signature, c.signature(topic, body)) && json.Unmarshal(body, &p) == nil && take(p) {
			return []byte("taken")
		}
		return nil
	})
}

func (c *courier) ask(ctx context.Context, topic string, p parcel) (taken bool, err error) {
	message, err := c.seal(topic, p)
	if err != nil {
		return false, err
	}
	reply, err := c.relay.Ask(ctx, topic, message)
	return len(reply) > 0, err
}

func (c *courier) tell(topic string, p parcel) error {
	message, err := c.seal(topic, p)
	if err != nil {
		return err
	}
	return c.relay.Tell(topic, message)
}
