package duckdb

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/duckdb/internal/duck"
)

// childFlag is a child's one argument.
const childFlag = "--duckdb-child"

// ready is set once it is known that this program, started with childFlag, becomes a child.
var ready atomic.Bool

// RunIfChild must come first in main, or in TestMain, of a program that runs
// untrusted statements. In a process that the driver started, it never returns.
//
// Such statements run in copies of the program, because DuckDB's own limits do
// not contain them: many functions allocate outside memory_limit, and some
// ignore an interrupt for hours.
func RunIfChild() {
	if len(os.Args) != 2 || os.Args[1] != childFlag {
		ready.Store(true)
		return
	}
	// These are sent to a whole group, and the parent may want to finish its calls.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	// Not stdout, to which DuckDB may print.
	serve(gob.NewDecoder(os.NewFile(3, "requests")), gob.NewEncoder(os.NewFile(4, "replies")))
	os.Exit(1)
}

// setup is the first message to a child. Each later one is a request.
type setup struct {
	// Folder is the child's own, and Stores holds the parent's loaded files.
	Folder, Stores string
	Memory, Spill  int64
}

type request struct {
	SQL         string
	Args        []string
	MaxRowBytes int
	Explain     bool
	// Catalogs are those that the statement names.
	Catalogs map[string]catalog
}

// reply is a run of whole rows. A request is answered by replies up to one that is Last.
type reply struct {
	// Columns are in the first reply of a statement that started.
	Columns []string
	// Values are JSON, one after another, and Ends says where each ends.
	Values []byte
	Ends   []int
	Last   bool
	Err    *drivers.Error
	// Spent asks for the child to be replaced, so that what this statement left
	// behind cannot fail the next.
	Spent bool
}

const (
	// replyBytes is the size past which a reply is sent.
	replyBytes = 32 << 10
	// memoryCheck is how often a child at work looks at its memory.
	memoryCheck = 5 * time.Millisecond
)

// child runs one statement at a time, on a driver of its own that loads nothing.
type child struct {
	*driver
	memory  int64
	replies *gob.Encoder
	reply   reply
}

func serve(in *gob.Decoder, out *gob.Encoder) {
	var s setup
	if in.Decode(&s) != nil {
		return
	}
	// The pipe closes however the parent ends, so it is read even during a statement.
	requests := make(chan request)
	go func() {
		for {
			var r request
			if in.Decode(&r) != nil {
				os.Exit(0)
			}
			requests <- r
		}
	}()
	c, err := newChild(s, out)
	if err != nil {
		<-requests
		_ = out.Encode(reply{Last: true, Spent: true, Err: errNoChild}) // the process ends either way
		return
	}
	// Ending at once is the only thing that stops every function.
	watch := time.NewTicker(memoryCheck)
	go func() {
		for range watch.C {
			if memoryInUse() > c.memory {
				os.Exit(1)
			}
		}
	}()
	for err == nil {
		watch.Stop()
		r := <-requests
		watch.Reset(memoryCheck)
		err = c.answer(&r)
	}
}

func newChild(s setup, out *gob.Encoder) (*child, error) {
	if s.Memory == 0 {
		machine, err := duck.MachineMemory()
		if err != nil {
			return nil, err
		}
		s.Memory = min(max(machine/6, minMemory), maxDefaultMemory)
	}
	c := &child{driver: newDriver(drivers.Settings{}), memory: s.Memory, replies: out}
	// DuckDB spills what it can at its own limit. The rest is for what it does not count.
	c.folder, c.stores, c.limits = s.Folder, s.Stores, duck.Limits{Memory: s.Memory / 3 * 2, Spill: s.Spill}
	if err := c.Ping(context.Background()); err != nil {
		return nil, err
	}
	// A core dump would hold the data.
	return c, errors.Join(syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}), confineMemory(s.Memory))
}

// answer fails only if the parent cannot be written to.
func (c *child) answer(r *request) error {
	c.adopt(r.Catalogs)
	err := c.stream(r)
	if err != nil {
		failure, _ := errors.AsType[*drivers.Error](err)
		c.reply.Err = cmp.Or(failure, errNoChild)
		switch c.reply.Err.Class {
		case drivers.Unavailable: // of this child alone, which must not open the breaker
			c.reply.Err, c.reply.Spent = errNoChild, true
		case drivers.Invalid: // DuckDB goes on with a dropped result until the next statement
			c.reply.Spent = c.Ping(context.Background()) != nil
		default:
			c.reply.Spent = true
		}
	}
	c.reply.Last, c.reply.Spent = true, c.reply.Spent || memoryInUse() > c.memory/6*5
	return c.send()
}

func (c *child) adopt(catalogs map[string]catalog) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, next := range catalogs {
		if c.catalogs[name].Serial != next.Serial {
			c.replace(name, next)
		}
	}
}

func (c *child) stream(r *request) error {
	rows, err := c.run(context.Background(), drivers.Statement{SQL: r.SQL, Args: r.Args, MaxRowBytes: r.MaxRowBytes}, r.Explain)
	if err != nil {
		return err
	}
	defer rows.Close()
	out := &c.reply
	out.Columns = rows.Columns()
	for err == nil && rows.Next() {
		for i := range rows.Columns() {
			if out.Values, err = rows.AppendJSON(out.Values, i); err != nil {
				return err
			}
			out.Ends = append(out.Ends, len(out.Values))
		}
		if len(out.Values) >= replyBytes {
			err = c.send()
		}
	}
	return cmp.Or(err, rows.Err())
}

func (c *child) send() error {
	err := c.replies.Encode(&c.reply)
	c.reply = reply{Values: c.reply.Values[:0], Ends: c.reply.Ends[:0]}
	return err
}
