package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// deadStream holds the records that a sink rejected, each as its exact line.
	deadStream   = "SLUICE_DEAD"
	deadSubject  = "sluice.dead."
	reasonHeader = "Sluice-Reason"
)

// DeadLetter is a record that a sink rejected.
type DeadLetter struct {
	Seq  uint64
	Line []byte
}

// DeadLetters are one sink's. Their stream is made when it is first needed, and
// refuses more when it is full.
type DeadLetters struct {
	bus     *Bus
	subject string
	stream  jetstream.Stream
}

// DeadLetters returns a sink's, for one goroutine.
func (b *Bus) DeadLetters(sink string) *DeadLetters {
	return &DeadLetters{bus: b, subject: deadSubject + sink}
}

func (d *DeadLetters) open(ctx context.Context) (err error) {
	if d.stream == nil {
		d.stream, err = d.bus.openStream(ctx, jetstream.StreamConfig{
			Name: deadStream, Subjects: []string{deadSubject + "*"}, Discard: jetstream.DiscardNew, MaxBytes: 256 << 20,
		})
	}
	return err
}

// Add stores a record, with why it was rejected.
func (d *DeadLetters) Add(ctx context.Context, line []byte, reason string) error {
	err := d.open(ctx)
	if err == nil {
		err = d.bus.publish(ctx, &nats.Msg{Subject: d.subject, Data: line, Header: nats.Header{reasonHeader: {fmt.Sprintf("%.200q", reason)}}})
	}
	if err != nil {
		d.stream = nil
		return fmt.Errorf("a rejected record could not be kept in %s; if that is full, run `sluice audit replay`: %w", deadStream, err)
	}
	return nil
}

// After returns the next letters, a hundred at most. There are none at the end.
func (d *DeadLetters) After(ctx context.Context, seq uint64) (letters []DeadLetter, err error) {
	if err := d.open(ctx); err != nil {
		return nil, err
	}
	for range 100 {
		ctx, done := d.bus.within(ctx, requestTimeout)
		msg, err := d.stream.GetMsg(ctx, seq+1, jetstream.WithGetMsgSubject(d.subject))
		if done(); errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
		seq = msg.Sequence
		letters = append(letters, DeadLetter{seq, msg.Data})
	}
	return letters, nil
}

// Remove deletes a letter that After returned.
func (d *DeadLetters) Remove(ctx context.Context, letter DeadLetter) error {
	ctx, done := d.bus.within(ctx, requestTimeout)
	defer done()
	return d.stream.DeleteMsg(ctx, letter.Seq)
}
