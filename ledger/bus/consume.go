package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	pullWait = 2 * time.Second
	// pullQuiet ends a pull that met its limit of bytes exactly, which the server does not announce.
	pullQuiet = 200 * time.Millisecond
)

// pullLimits bound what one call of Next returns.
type pullLimits struct{ messages, bytes int }

var defaultPull = pullLimits{messages: 4096, bytes: 8 << 20}

// Position is a place in the audit stream. The time is the server's. It tells
// a message that was handled from a new one that got the same sequence after
// the stream was lost and made again.
type Position struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
}

// Covers reports whether other is at or before p.
func (p Position) Covers(other Position) bool {
	return other.Seq <= p.Seq && !other.Time.After(p.Time)
}

// Advance moves p to a later message. Its time never goes back, even if the server's clock does.
func (p *Position) Advance(to Position) {
	if p.Covers(to) {
		return
	}
	p.Seq = to.Seq
	if to.Time.After(p.Time) {
		p.Time = to.Time
	}
}

// Message is one stored batch.
type Message struct {
	// Position is zero in a message that was read back from the archive.
	Position
	// Lines are consecutive records of one writer, each ending in a newline.
	Lines []byte

	header nats.Header
}

// Subscription reads the audit stream in order, for one goroutine. After an
// error it must be closed.
type Subscription struct {
	bus      *Bus
	consumer string
	inbox    *nats.Subscription
	incoming chan *nats.Msg
	// pulls numbers the reply subjects, since a pull's closing status can come after Next has returned.
	pulls int
	// delivered counts the consumer's deliveries, to notice one that was lost.
	delivered uint64
	// last is the sequence of the newest message returned, or the one before the first that is wanted.
	last uint64
}

// Subscribe reads the audit stream from a sequence on. Messages that have been
// trimmed are passed over, which the reader sees from the sequences.
func (b *Bus) Subscribe(ctx context.Context, from uint64) (*Subscription, error) {
	return b.subscribe(ctx, from, false)
}

// subscribe makes a consumer that keeps nothing. A durable one could not tell
// where its reader is, since trimming moves it as if it had read the messages.
func (b *Bus) subscribe(ctx context.Context, from uint64, headersOnly bool) (*Subscription, error) {
	ctx, done := b.within(ctx, requestTimeout)
	defer done()
	from = max(from, 1)
	consumer, err := b.audit.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       from,
		AckPolicy:         jetstream.AckNonePolicy,
		HeadersOnly:       headersOnly,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return nil, fmt.Errorf("reading the audit stream: %w", err)
	}
	s := &Subscription{bus: b, consumer: consumer.CachedInfo().Name, incoming: make(chan *nats.Msg, 2*b.pull.messages+8), last: from - 1}
	s.inbox, err = b.conn.ChanSubscribe(b.conn.NewInbox()+".*", s.incoming)
	return s, err
}

// pull asks the server to wait for a first message and then send only what is
// there. The client library can ask for neither that nor both limits at once.
func (s *Subscription) pull() (reply string, err error) {
	s.pulls++
	reply = strings.TrimSuffix(s.inbox.Subject, "*") + strconv.Itoa(s.pulls)
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d,"no_wait":true}`, s.bus.pull.messages, s.bus.pull.bytes, pullWait)
	return reply, s.bus.conn.PublishRequest(jetstream.DefaultAPIPrefix+"CONSUMER.MSG.NEXT."+auditStream+"."+s.consumer, reply, request)
}

// Next returns the next messages, about 8 MiB at most, or none after some seconds.
func (s *Subscription) Next(ctx context.Context) ([]Message, error) {
	ctx, done := s.bus.within(ctx, pullWait+requestTimeout)
	defer done()
	reply, err := s.pull()
	if err != nil {
		return nil, err
	}
	var messages []Message
	quiet := time.NewTimer(2 * pullWait)
	defer quiet.Stop()
	for received := 0; received < s.bus.pull.messages; {
		var msg *nats.Msg
		select {
		case msg = <-s.incoming:
		case <-quiet.C:
			if received == 0 {
				// A live consumer sends at least a status. The server reports a missing
				// one only while nothing else subscribes to the pull's subject.
				return nil, errors.New("reading the audit stream: the server does not answer")
			}
			return messages, nil
		case <-ctx.Done():
			if len(messages) > 0 {
				return messages, nil // the link is slow, and the rest comes with the next pull
			}
			return nil, ctx.Err()
		}
		if msg.Reply == "" {
			if msg.Subject == reply {
				return messages, pullEnd(msg.Header)
			}
			continue
		}
		received++
		quiet.Reset(pullQuiet)
		meta, err := msg.Metadata()
		if err != nil {
			return nil, err
		}
		if s.delivered++; meta.Sequence.Consumer != s.delivered {
			return nil, errors.New("a delivery was lost, or went to another reader")
		}
		if meta.Sequence.Stream > s.last {
			s.last = meta.Sequence.Stream
			messages = append(messages, Message{Position{s.last, meta.Timestamp}, msg.Data, msg.Header})
		}
	}
	return messages, nil
}

// pullEnd tells the statuses that end a pull in good order from failures.
func pullEnd(status nats.Header) error {
	code, description := status.Get("Status"), status.Get("Description")
	if code == "404" || code == "408" || description == "Message Size Exceeds MaxBytes" || description == "Batch Completed" {
		return nil
	}
	return fmt.Errorf("reading the audit stream: %s %s", code, description)
}

// Close ends the subscription.
func (s *Subscription) Close() {
	_ = s.inbox.Unsubscribe() // fails only on a closed connection, which has no subscriptions
	// No reply is awaited: the server also removes an idle consumer by itself.
	_ = s.bus.conn.PublishRequest(jetstream.DefaultAPIPrefix+"CONSUMER.DELETE."+auditStream+"."+s.consumer, s.bus.conn.NewInbox(), nil)
}
