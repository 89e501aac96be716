package duckdb

import (
	"context"
	"time"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/duckdb/internal/duck"
)

// linger is how long Close reads what is left of a result before it gives the
// child up. Callers often stop one row short of the end.
const linger = 20 * time.Millisecond

// errDied also stands for a crash, which takes a statement too deep for the stack.
var errDied = drivers.Errorf(drivers.TooLarge, "the statement needs more memory than one statement may use: narrow it")

// containedRows is the result of a statement that runs in a child.
type containedRows struct {
	ctx     context.Context
	child   *process // nil once it is given back
	finish  func(reusable bool)
	columns []string
	reply   reply
	// The current row is the values of reply from first up to next.
	first, next int
	err         error
}

// contain runs a statement in a child, which is killed when ctx ends.
func (d *driver) contain(ctx context.Context, stmt drivers.Statement, explain bool) (drivers.Rows, error) {
	if !d.begin() {
		return nil, drivers.ErrClosed
	}
	ctx, cancel := limitTime(ctx, stmt)
	child, err := d.children.take(ctx)
	if err != nil {
		defer d.work.Done()
		defer cancel()
		return nil, duck.Stopped(ctx, err)
	}
	catalogs := d.borrow(stmt.SQL)
	unwatch := context.AfterFunc(ctx, child.kill)
	r := &containedRows{ctx: ctx, child: child, finish: func(reusable bool) {
		defer d.work.Done()
		defer cancel()
		d.giveBack(catalogs)
		if unwatch() && reusable {
			d.children.give(child)
		} else {
			d.work.Go(func() { d.children.replace(child) })
		}
	}}
	// If this fails, the child has ended, and so the read fails too.
	_ = child.requests.Encode(request{SQL: stmt.SQL, Args: stmt.Args, MaxRowBytes: stmt.MaxRowBytes, Explain: explain, Catalogs: catalogs})
	r.receive()
	if r.columns = r.reply.Columns; r.columns == nil && r.reply.Last {
		return nil, r.err
	}
	return r, nil
}

// receive reads the next reply. After the last, the child is free for another caller.
func (r *containedRows) receive() {
	r.reply, r.first, r.next = reply{Values: r.reply.Values[:0], Ends: r.reply.Ends[:0]}, 0, 0
	if r.child.replies.Decode(&r.reply) != nil {
		r.reply, r.err = reply{Last: true, Spent: true}, duck.Stopped(r.ctx, errDied)
	} else if r.reply.Err != nil {
		r.err = r.reply.Err
	}
	if r.reply.Last {
		r.child = nil
		r.finish(!r.reply.Spent)
	}
}

func (r *containedRows) Columns() []string { return r.columns }

func (r *containedRows) Next() bool {
	for r.first = r.next; r.next == len(r.reply.Ends); r.receive() {
		if r.child == nil {
			return false
		}
	}
	r.next += len(r.columns)
	return true
}

func (r *containedRows) AppendJSON(dst []byte, column int) ([]byte, error) {
	if r.first == r.next {
		return dst, drivers.ErrNoRow
	}
	start, i := 0, r.first+column
	if i > 0 {
		start = r.reply.Ends[i-1]
	}
	return append(dst, r.reply.Values[start:r.reply.Ends[i]]...), nil
}

// Err keeps a failure back until the rows before it have been read.
func (r *containedRows) Err() error {
	if r.first < len(r.reply.Ends) {
		return nil
	}
	return r.err
}

func (r *containedRows) Close() {
	outcome := r.Err()
	if r.child != nil {
		overdue := time.AfterFunc(linger, r.child.kill)
		var rest reply
		var err error
		for err == nil && !rest.Last {
			err = r.child.replies.Decode(&rest)
		}
		r.finish(overdue.Stop() && err == nil && !rest.Spent)
	}
	*r = containedRows{columns: r.columns, err: outcome}
}
