package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/ledger/bus"
)

// ErrUntrusted is a fault that waiting does not cure. No message that lacks a valid signature can cause it.
var ErrUntrusted = errors.New("the control stream cannot be vouched for")

var (
	errWrongSecret = fmt.Errorf("%w: it is signed under another SLUICE_SECRET. Set the secret that the other gateways have or, if this one is to replace it, "+
		"run `sluice rotate-secret` with the old one in SLUICE_OLD_SECRET", ErrUntrusted)
	errLost = fmt.Errorf("%w: events are missing from %s. Restore it from a backup, or delete it, restart every gateway and repeat each decision", ErrUntrusted, bus.ControlStream)
)

// readAhead is how many messages are asked for at once.
const readAhead = 32

// Reader replays the control stream. It is not safe for concurrent use.
type Reader struct {
	Bus *bus.Bus
	// Key vouches for the stream. Without one, events are checked against the stream's own anchor alone.
	Key *Key
	// Accepted, unless it is nil, sees each event in turn, and Ignored each message that is not one.
	Accepted func(*Event)
	Ignored  func(message uint64, why string)

	head bus.ControlHead
	// read counts the messages that have been judged. newest is the last of them that is not a part.
	read, newest uint64
	readStored   time.Time
	// last is the newest event's header, hash its hash, and at the number of its message.
	last Header
	hash string
	at   uint64
	// state is copied before it is changed, once Read has handed it out.
	state  *State
	shared bool
}

// Read catches up with the stream. It returns the same State for as long as that holds.
func (r *Reader) Read(ctx context.Context) (*State, error) {
	head, err := r.Bus.ControlHead(ctx)
	if errors.Is(err, bus.ErrNoControl) {
		head, err = bus.ControlHead{Whole: true}, nil
	}
	if err != nil {
		return nil, err
	}
	if r.state == nil || head != r.head || r.read < head.Last {
		if err := r.catchUp(ctx, head); err != nil {
			return nil, err
		}
	}
	if r.Key != nil && r.exists() && !slices.Contains(r.state.keys, r.Key.public()) {
		return nil, errWrongSecret
	}
	r.shared = true
	return r.state, nil
}

func (r *Reader) exists() bool { return r.head.Anchor != "" }

// Anchor makes the stream under the reader's key, unless it exists.
func (r *Reader) Anchor(ctx context.Context) error {
	if _, err := r.Read(ctx); err != nil || r.exists() {
		return err
	}
	return r.Bus.MakeControl(ctx, r.Key.newAnchor())
}

func (r *Reader) catchUp(ctx context.Context, head bus.ControlHead) error {
	continues, err := r.continues(ctx, head)
	switch {
	case err != nil:
		return err
	case !head.Whole, !continues && r.last.N > 0:
		return errLost
	case !continues:
		r.state, r.shared, r.read, r.newest = &State{keys: []string{firstKey(head.Anchor)}}, true, 0, 0
	}
	r.head = head
	for r.read < head.Last {
		seqs := make([]uint64, min(readAhead, head.Last-r.read))
		for i := range seqs {
			seqs[i] = r.read + uint64(i) + 1
		}
		messages, err := r.fetch(ctx, seqs)
		if err != nil {
			return err
		}
		for i, m := range messages {
			if !m.IsPart {
				if err := r.judge(ctx, seqs[i], m.Data); err != nil {
					return err
				}
				r.newest = seqs[i]
			}
			r.read, r.readStored = seqs[i], m.Stored
		}
	}
	return nil
}

// continues is false for a stream that is new to the reader, or was restored to an earlier day.
func (r *Reader) continues(ctx context.Context, head bus.ControlHead) (bool, error) {
	if r.read == 0 || head.Anchor != r.head.Anchor || head.Last < r.read || !head.Whole {
		return false, nil
	}
	m, err := r.Bus.ControlMessage(ctx, r.read)
	return m.Stored.Equal(r.readStored), err
}

func (r *Reader) fetch(ctx context.Context, seqs []uint64) ([]bus.ControlMessage, error) {
	messages := make([]bus.ControlMessage, len(seqs))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(readAhead)
	for i, seq := range seqs {
		readers.Go(func() (err error) {
			messages[i], err = r.Bus.ControlMessage(ctx, seq)
			return err
		})
	}
	return messages, readers.Wait()
}

// judge applies a message if it is the next event.
func (r *Reader) judge(ctx context.Context, seq uint64, message []byte) error {
	ignore := func(why string) error {
		if r.Ignored != nil {
			r.Ignored(seq, why)
		}
		return nil
	}
	var s signed
	var header Header
	switch {
	case json.Unmarshal(message, &s) != nil || s.Signature == nil:
		return ignore("it is not signed")
	case !verifies(r.state.signer(), eventPurpose, s.Body, s.Signature):
		return ignore("it is not signed with the current key")
	case json.Unmarshal(s.Body, &header) != nil || header.Stream != r.head.Anchor:
		return ignore("it belongs to another stream")
	case header.N != r.last.N+1 || header.Prev != r.hash:
		return ignore("it is a repeat, or out of turn")
	case header.V != version:
		return fmt.Errorf("%w: event %d has format %d and this Sluice reads format %d: upgrade Sluice", ErrUntrusted, header.N, header.V, version)
	}
	e := &Event{}
	if err := json.Unmarshal(s.Body, e); err != nil {
		return fmt.Errorf("%w: event %d: %w", ErrUntrusted, header.N, err)
	}
	if e.Action == Rotate && !verifies(e.Successor, eventPurpose, s.Body, s.Acceptance) {
		return ignore("it is a rotation that the new key has not signed")
	}
	if err := r.assemble(ctx, e); err != nil {
		return err
	}
	if r.shared {
		r.state, r.shared = r.state.clone(), false
	}
	if err := r.state.apply(e); err != nil {
		return err
	}
	r.last, r.hash, r.at = header, hashOf(s.Body), seq
	if r.Accepted != nil {
		r.Accepted(e)
	}
	return nil
}

func (r *Reader) assemble(ctx context.Context, e *Event) error {
	parts, err := r.fetch(ctx, e.Parts)
	if err != nil {
		return err
	}
	for _, part := range parts {
		e.Contract = append(e.Contract, part.Data...)
	}
	if e.Action == Publish && hashOf(e.Contract) != e.SHA256 {
		return errLost
	}
	return nil
}
