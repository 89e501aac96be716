// Package batch lets calls that run the same quick statement share one round
// trip to their engine, each with its own arguments and its own rows.
//
// A batch is only a short cut. If anything about it is unusual, be it an error,
// a slow run or a large result, it is thrown away and each call runs alone. So
// no call's outcome depends on another's.
package batch

import (
	"context"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sluice/sluice/drivers"
)

const (
	// keptLines is how many statements are followed, and keptBytes the size of the largest.
	keptLines = 1024
	keptBytes = 8 << 10
)

// Slot is a call's turn on its engine. A whole batch runs in that of its first call.
type Slot interface {
	Acquire(ctx context.Context) error
	Release()
}

// Batches is safe for concurrent use. The zero value is ready.
type Batches struct {
	once  sync.Once
	lines *lru.Cache[key, *line]
}

// key is everything of a statement that a batch has only one of.
type key struct {
	driver      drivers.Batcher
	sql, role   string
	untrusted   bool
	maxRowBytes int
}

// Query is driver.Query for a call that holds its slot. Afterwards it may hold it no more.
func (b *Batches) Query(ctx context.Context, driver drivers.Driver, stmt drivers.Statement, slot Slot) (drivers.Rows, error) {
	batcher, ok := driver.(drivers.Batcher)
	if !ok || len(stmt.SQL) > keptBytes {
		return driver.Query(ctx, stmt)
	}
	l := b.line(key{batcher, stmt.SQL, stmt.Role, stmt.Untrusted, stmt.MaxRowBytes})
	if t, place := l.join(stmt.Args); t != nil {
		if place == 0 {
			l.lead(ctx, t, batcher, stmt)
		} else {
			slot.Release()
		}
		<-t.done // which giveUp keeps short, so it is not worth watching ctx
		if t.results != nil {
			return &t.results[place], nil
		}
		if place > 0 {
			if err := slot.Acquire(ctx); err != nil {
				return nil, err
			}
		}
	}
	return l.alone(ctx, driver, stmt)
}

func (b *Batches) line(k key) *line {
	b.once.Do(func() { b.lines, _ = lru.New[key, *line](keptLines) }) // fails only for a size below one
	l, ok := b.lines.Get(k)
	if !ok {
		l = &line{}
		b.lines.Add(k, l)
	}
	return l
}
