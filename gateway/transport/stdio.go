package transport

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"syscall"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sluice/sluice/gateway"
)

// maxUnanswered bounds the calls, and apart from them the replies, that a client
// can pile up by writing without reading. At the bound, input waits.
const maxUnanswered = 4096

// StdioConfig is the settings of the stdio transport.
type StdioConfig struct {
	// Version is the program's version, for serverInfo.
	Version string
	// In and Out carry one JSON-RPC message a line. Nothing else is written to Out.
	In  io.Reader
	Out io.Writer
	// As is the caller from --as. When set, it replaces what the client declares.
	As *gateway.Caller
	// Drain is how long calls in flight may go on once the context ends.
	Drain time.Duration
	// Logger is told of panics. Nil means slog's default.
	Logger *slog.Logger
}

type stdio struct{ *duplex }

// ServeStdio answers one client until its input ends and every request has its
// answer, or until ctx ends: then it stops reading, gives the calls in flight
// the drain time, and cancels the rest. No call is running when it returns.
// A read or write that is blocked cannot be interrupted, and is left behind.
func ServeStdio(ctx context.Context, service gateway.Service, cfg StdioConfig) error {
	output, hangUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer hangUp(nil)
	calls, cancelCalls := context.WithCancel(output)
	defer cancelCalls()
	input, stopReading := context.WithCancel(output)
	defer stopReading()
	defer context.AfterFunc(ctx, func() {
		stopReading()
		time.AfterFunc(cfg.Drain, cancelCalls)
		time.AfterFunc(cfg.Drain+lastWords, func() { hangUp(nil) })
	})()

	s := stdio{newDuplex(newDispatcher(service, cfg.Version, cfg.Logger), cfg.As, maxUnanswered, output.Done())}
	go func() { hangUp(s.write(cfg.Out)) }()
	readErr := s.read(input, calls, cfg.In)
	s.finish()
	<-s.hungUp

	// A client that closes its end has disconnected, which is how stdio ends.
	if err := context.Cause(output); !errors.Is(err, context.Canceled) && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, io.ErrClosedPipe) {
		return fmt.Errorf("writing to the client: %w", err)
	}
	return readErr
}

// line is one line of input, or why there is none.
type line struct {
	bytes   []byte
	tooLong bool
	err     error
}

func (s stdio) read(input, calls context.Context, in io.Reader) error {
	lines := make(chan line)
	go func() {
		buffered := bufio.NewReaderSize(in, 64<<10)
		for input.Err() == nil {
			l := readLine(buffered)
			select {
			case lines <- l:
			case <-input.Done():
			}
			if l.err != nil {
				return
			}
		}
	}()
	for {
		select {
		case <-input.Done():
			return nil
		case l := <-lines:
			if l.tooLong {
				s.send((&rpcError{code: mcp.INVALID_REQUEST, message: tooLarge(maxMessageBytes)}).reply(nil))
			} else if len(bytes.TrimSpace(bytes.TrimPrefix(l.bytes, byteOrderMark))) > 0 {
				s.receive(calls, l.bytes, gateway.Origin{})
			}
			if errors.Is(l.err, io.EOF) {
				return nil
			} else if l.err != nil {
				return fmt.Errorf("reading from the client: %w", l.err)
			}
		}
	}
}

// readLine skips the rest of a line that is too long, so that the next is read as usual.
func readLine(r *bufio.Reader) line {
	var l line
	for {
		part, err := r.ReadSlice('\n')
		if l.tooLong = l.tooLong || len(l.bytes)+len(part) > maxMessageBytes; !l.tooLong {
			l.bytes = append(l.bytes, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			l.err = err
			return l
		}
	}
}

func (s stdio) write(out io.Writer) error {
	for r := range s.replies {
		if err := r.writeTo(out); err != nil {
			return err
		}
		r.release()
	}
	return nil
}
