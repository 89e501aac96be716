package duckdb

import (
	"context"
	"encoding/gob"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/drivers"
)

// keepIdle is how long a child keeps its memory and its open files with nothing to do.
const keepIdle = 5 * time.Minute

var (
	errNoChild  = &drivers.Error{Class: drivers.Failed, Message: "a process for the statement could not be started: check the machine's free memory and disk, and its limit on processes"}
	errNotReady = drivers.Errorf(drivers.Failed, "this program cannot run free SQL on local files: its main function must first call duckdb.RunIfChild")
)

// pool holds the children. Each is idle or has a slot, until it has really ended.
type pool struct {
	driver *driver
	caps   caps
	slots  *semaphore.Weighted

	mu   sync.Mutex
	idle []*process // the last is used first, since its caches are the warmest
}

// process is the parent's side of a child.
type process struct {
	handle   *os.Process
	requests *gob.Encoder
	replies  *gob.Decoder
	pipe     *os.File      // of the replies
	gone     chan struct{} // closed once it has ended and its folder is deleted
	expiry   *time.Timer
}

// take waits for a slot. The process may still be starting: a request waits in its pipe.
func (p *pool) take(ctx context.Context) (*process, error) {
	if !ready.Load() {
		return nil, errNotReady
	}
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	for child := p.pop(); child != nil; child = p.pop() {
		select {
		case <-child.gone:
			child.stop()
		default:
			return child, nil
		}
	}
	child, err := p.start()
	if err != nil {
		p.slots.Release(1)
		return nil, errNoChild
	}
	return child, nil
}

func (p *pool) pop() *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	child := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	child.expiry.Stop()
	return child
}

// give returns a child that has finished its statement.
func (p *pool) give(child *process) {
	p.mu.Lock()
	p.idle = append(p.idle, child)
	child.expiry = time.AfterFunc(keepIdle, func() { p.expire(child) })
	p.mu.Unlock()
	p.slots.Release(1)
}

func (p *pool) expire(child *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, child); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		child.stop()
	}
}

// replace ends a child and starts another, so that the next caller finds one warm.
func (p *pool) replace(child *process) {
	child.stop()
	if p.driver.life.Err() == nil {
		if fresh, err := p.start(); err == nil {
			p.give(fresh)
			return
		}
	}
	p.slots.Release(1)
}

// close is called once no child is at work.
func (p *pool) close() {
	for child := p.pop(); child != nil; child = p.pop() {
		child.stop()
	}
}

func (p *pool) start() (*process, error) {
	program, err := executable()
	if err != nil {
		return nil, err
	}
	theirIn, ourOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	ourIn, theirOut, err := os.Pipe()
	if err != nil {
		ourOut.Close()
		return nil, err
	}
	defer theirOut.Close()
	folder, err := p.driver.tempDir("child")
	// The environment is empty, because it holds secrets.
	cmd := &exec.Cmd{Path: program, Args: []string{os.Args[0], childFlag}, Env: []string{}, Dir: folder, ExtraFiles: []*os.File{theirIn, theirOut}}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		ourOut.Close()
		ourIn.Close()
		os.Remove(folder)
		return nil, err
	}
	child := &process{handle: cmd.Process, requests: gob.NewEncoder(ourOut), replies: gob.NewDecoder(ourIn), pipe: ourIn, gone: make(chan struct{})}
	go func() {
		defer close(child.gone)
		_ = cmd.Wait() // a child that ends during a statement is noticed by its pipe
		ourOut.Close()
		os.RemoveAll(folder)
	}()
	if err := child.requests.Encode(setup{Folder: folder, Stores: p.driver.stores, Memory: p.caps.memory, Spill: p.caps.spill}); err != nil {
		child.stop()
		return nil, err
	}
	return child, nil
}

// kill also wakes a reader at once, since freeing gigabytes takes the kernel a while.
func (c *process) kill() {
	_ = c.handle.Kill() // these fail only if it has already ended
	_ = c.pipe.SetReadDeadline(time.Now())
}

func (c *process) stop() {
	c.kill()
	<-c.gone
	c.pipe.Close()
}
