package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/ledger"
)

// Extent is how much the audit stream holds.
type Extent struct {
	// First and Last are the sequences of its oldest and newest messages.
	First, Last         uint64
	FirstTime, LastTime time.Time
	// Bytes is their size.
	Bytes uint64
	// Room is the size up to which archived messages are kept. The rest of the
	// stream's limit is for those that the archive has yet to take.
	Room uint64
}

// Extent returns how much the audit stream holds now.
func (b *Bus) Extent(ctx context.Context) (Extent, error) {
	ctx, done := b.within(ctx, requestTimeout)
	defer done()
	// Stream.Info writes to its handle, which others are using.
	stream, err := b.js.Stream(ctx, auditStream)
	if err != nil {
		return Extent{}, err
	}
	state, limit := stream.CachedInfo().State, stream.CachedInfo().Config.MaxBytes
	if limit < 0 {
		limit = 1 << 62
	}
	return Extent{
		First: state.FirstSeq, Last: state.LastSeq, FirstTime: state.FirstTime, LastTime: state.LastTime,
		Bytes: state.Bytes, Room: uint64(max(0, min(limit/2, limit-2*ledger.MaxLine))),
	}, nil
}

// Reach returns nil if the audit stream answers, full or not.
func (b *Bus) Reach(ctx context.Context) error {
	_, err := b.Extent(ctx)
	return err
}

// Remade reports whether a position is in an earlier stream, which was lost.
func (e Extent) Remade(p Position) bool {
	return p.Seq > 0 && (e.Last == 0 || p.Seq >= e.First && e.FirstTime.After(p.Time))
}

// Behind returns how many messages come after a position.
func (e Extent) Behind(p Position) uint64 {
	if e.Remade(p) {
		return e.Last
	}
	return e.Last - min(p.Seq, e.Last)
}

// TimeOf returns when a message was stored, or the zero time if it is not in the stream.
func (b *Bus) TimeOf(ctx context.Context, seq uint64) (time.Time, error) {
	ctx, done := b.within(ctx, requestTimeout)
	defer done()
	msg, err := b.audit.GetMsg(ctx, seq)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	return msg.Time, nil
}

// Trim removes messages up to a position, which the caller knows to be archived.
// It first adds their spends to the totals. While there is room it leaves those
// younger than keep, and the seals that no writer has seen yet with what follows them.
func (b *Bus) Trim(ctx context.Context, archived Position, keep time.Duration) error {
	folded, err := b.Fold(ctx)
	if err != nil {
		return err
	}
	extent, err := b.Extent(ctx)
	if err != nil || extent.Remade(archived) {
		return err
	}
	keepFrom := min(archived.Seq+1, folded+1, extent.Last)
	switch {
	case keepFrom <= max(extent.First, 1):
		return nil
	case extent.Bytes > extent.Room:
		// Messages count as equal in size. If too few go, the next trim takes more.
		kept := float64(extent.Last+1-extent.First) * 0.75 * float64(extent.Room) / float64(extent.Bytes)
		if keep > 0 {
			keepFrom = min(keepFrom, extent.Last+1-uint64(kept))
		}
	case time.Since(extent.FirstTime) < keep+keep/20:
		return nil // so that messages go in lots
	default:
		if keepFrom, err = b.firstWanted(ctx, extent.First, keepFrom, keep); err != nil || keepFrom <= extent.First {
			return err
		}
	}
	ctx, done := b.within(ctx, 2*requestTimeout)
	defer done()
	return b.audit.Purge(ctx, jetstream.WithPurgeSequence(keepFrom))
}

// firstWanted returns the first message of a range that is young or an unseen seal, or else the range's end.
func (b *Bus) firstWanted(ctx context.Context, from, to uint64, keep time.Duration) (uint64, error) {
	unseen, err := b.seals.read(ctx, b)
	if err != nil {
		return 0, err
	}
	for _, seal := range unseen {
		if seal.at >= from {
			to = min(to, seal.at)
		}
	}
	for keep > 0 && from < to {
		middle := from + (to-from)/2
		stored, err := b.TimeOf(ctx, middle)
		if err != nil {
			return 0, err
		}
		if time.Since(stored) < keep {
			to = middle
		} else {
			from = middle + 1
		}
	}
	return to, nil
}
