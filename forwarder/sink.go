package forwarder

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
)

// Sink is a destination that takes the whole ledger. One goroutine uses it at a time.
type Sink interface {
	// Write returns nil once the messages are safe with the sink. They come in
	// the stream's order, and come again after an error or a crash. A batch may
	// also be in the stream twice; its records' writer and seq tell.
	Write(ctx context.Context, messages []bus.Message) error
	Close() error
}

// Receiver is a destination that takes so many records at a time, and may reject
// some. One goroutine uses it at a time.
type Receiver interface {
	// Limits are the most records, and bytes of their lines, that one Send gets.
	// A single record may be larger.
	Limits() (records, bytes int)
	// Send returns nil once the records are safe with the receiver. After any
	// error but ErrBadData and Partial, it is called again with the same.
	Send(ctx context.Context, entries []*Entry) error
	Close() error
}

var (
	// ErrBadData is wrapped when a record is at fault. The records are then sent
	// again in halves, and one that is rejected alone becomes a dead letter.
	ErrBadData = errors.New("rejected as bad data")
	// ErrBadSetup is wrapped when an operator has to act. The records are kept.
	ErrBadSetup = errors.New("check the sink's address and credentials")
)

// Partial is an outcome for each record, nil for one that is safe. Records beyond
// its end were not looked at.
type Partial []error

func (Partial) Error() string { return "some records were not taken" }

// Later is an error after which the receiver asks for a pause.
type Later struct {
	Err   error
	Pause time.Duration
}

func (l Later) Error() string { return l.Err.Error() }
func (l Later) Unwrap() error { return l.Err }

// Route is a destination, which is either a Sink or a Receiver, under a name.
type Route struct {
	// Name is letters, digits, - and _. Progress and dead letters are kept under it.
	Name string
	// Variant, if set, tells apart destinations that processes know by one name.
	// Each has its own progress, which begins where the name's last left off.
	Variant string

	Sink     Sink
	Receiver Receiver
	// Wants, if set, selects a Receiver's records.
	Wants func(*Entry) bool

	// Linger is how long messages gather between writes, if longer than usual.
	Linger time.Duration
	// FromStart gives a new sink all that the archive holds. Others begin at its end.
	FromStart bool
}

// Close closes the destination.
func (r Route) Close() error {
	if r.Receiver != nil {
		return r.Receiver.Close()
	}
	return r.Sink.Close()
}

// Format turns a record into the JSON object that a receiver gets.
type Format func(*Entry) []byte

// Document is the record's exact line for a nil Format.
func (f Format) Document(e *Entry) []byte {
	if f == nil {
		return e.Line
	}
	return f(e)
}

// Entry is one record on its way to a Receiver.
type Entry struct {
	ledger.Record
	// Line is valid JSON, without a newline.
	Line []byte
	At   time.Time

	call *ledger.Access
}

// NewEntry parses a line, and keeps it.
func NewEntry(line []byte) (*Entry, error) {
	record, err := ledger.Parse(line)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadData, err)
	}
	at, err := record.Time()
	if err != nil || !jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true)) {
		return nil, fmt.Errorf("%w: the record is damaged", ErrBadData)
	}
	return &Entry{Record: record, Line: line, At: at}, nil
}

// ID is the record's writer and seq.
func (e *Entry) ID() string { return string(e.Writer) + ":" + strconv.FormatUint(e.Seq, 10) }

// Call is the payload of a data_access record, and empty for any other.
func (e *Entry) Call() *ledger.Access {
	if e.call == nil {
		e.call = new(ledger.Access)
		if e.Is(ledger.EventAccess) {
			// A field of another type is left empty, and the record still goes out whole.
			_ = json.Unmarshal(e.Payload, e.call, jsontext.AllowDuplicateNames(true))
		}
	}
	return e.call
}
