// Package drivers defines how Sluice reads an engine: one read-only statement
// in, exact values out. Each engine is a package below this one, and a program
// outside this module can supply another.
package drivers

import (
	"context"
	"net"
	"time"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers/dialect"
)

// Engine describes one kind of data store.
type Engine struct {
	Dialect *dialect.Dialect
	// Platform and Formats are the bindings that the engine serves.
	Platform string
	Formats  []string
	// Locate checks an expose's binding, already expanded, and says where its
	// data is. It does not contact the engine.
	Locate func(*contracts.Expose, contracts.Binding, Settings) (Source, error)
	// Open returns a driver for every Source with the same Connection. It does
	// not contact the engine either: a driver connects when it is first used.
	Open func(Source, Settings) (Driver, error)
	// TakesRole is true when its drivers run a statement as Statement.Role.
	TakesRole bool
}

// Settings are what the operator gives every engine.
type Settings struct {
	// LookupEnv reads a variable or its _FILE twin. It is a driver's only way
	// to the environment.
	LookupEnv func(name string) (string, bool)
	// ReadablePaths are the folders that data files may lie in. Empty means the
	// folder of the expose's own contract.
	ReadablePaths []string
	// Concurrency is how many statements the gateway runs at once on one
	// connection. Zero means that it sets no bound.
	Concurrency int
	// TempDir is a private folder for whatever an engine spills to disk.
	TempDir string
	// Loading, unless it is nil, is told of data that has to be read before it can be served.
	Loading func(name string, bytes int64) (done func())
	// Wrap, unless it is nil, is put around each network connection that an engine opens itself.
	Wrap func(net.Conn) net.Conn
	// Connections are those that a binding may name, in the order of their names.
	Connections []*Connection
	// Connection is the one that LookupEnv reads. It is nil for the process's own environment.
	Connection *Connection

	// base is what the settings were before Connection was laid over them.
	base *Settings
}

// Variable is LookupEnv for a variable that counts as empty when it is not set.
func (s Settings) Variable(name string) string {
	value, _ := s.LookupEnv(name)
	return value
}

// Source is where one expose's rows are.
type Source struct {
	Expose *contracts.Expose
	// Binding is the expose's binding with its placeholders expanded.
	Binding contracts.Binding
	// Connection names the engine connection. Sources that share it share a
	// driver, a breaker and a queue. It is recorded, so it holds no secret.
	Connection string
	// Reference is FLUID's tableReference.
	Reference string
	// Key is equal for sources that read the same rows in the same way, so that
	// a driver's work on one outlasts a reload of its contract.
	Key string
	// Roles is set by the registry, from the binding's named connection.
	Roles *RoleMap
}

// Driver is one engine connection. It is safe for concurrent use, and
// reconnects by itself. Its errors are *Error, or the context's own.
type Driver interface {
	// Table makes a source ready to be read. It runs on every call, so it must
	// be cheap while nothing changes, and then returns the same pointer.
	Table(ctx context.Context, src *Source) (*Table, error)
	// Query runs one SELECT and refuses anything else. When ctx ends, the
	// statement is cancelled on the engine.
	Query(ctx context.Context, stmt Statement) (Rows, error)
	// Ping checks that the engine answers.
	Ping(ctx context.Context) error
	Close() error
}

// Table is a source as the engine has it.
type Table struct {
	// SQL names the table in a FROM clause, quoted.
	SQL string
	// Columns are the engine's names, in its order and spelling.
	Columns []string
	// Types are the columns' types by their names in PostgreSQL's catalog, such
	// as int4, numeric, timestamptz or _text. One that has no such name is empty.
	Types []string
	// Modified is when the data last changed. It is zero where the engine cannot tell.
	Modified time.Time
}

// Statement is SQL with its arguments.
type Statement struct {
	SQL string
	// Args are texts. The engine reads each as the type that its place calls
	// for; one that the type cannot hold exactly is never rounded to fit, and
	// fails the statement whether or not any row reaches it.
	Args []string
	// Timeout is set on the engine too where that is possible, so that the
	// statement ends even if the gateway dies. The caller bounds ctx by it.
	Timeout time.Duration
	// MaxRowBytes bounds memory: a larger row fails with TooLarge before it is
	// copied. Zero means no bound.
	MaxRowBytes int
	// RequestID tags the statement on engines that have tags.
	RequestID string
	// Role is the database role to run as, on a connection that maps callers to roles. A driver
	// that cannot take one on is never given one.
	Role string
	// Untrusted marks a statement whose shape a caller chose. An engine inside
	// this process runs it where it can be killed, and its memory is capped.
	Untrusted bool
	// CannotFail marks an Untrusted statement in which no expression can raise an error, so that its plan cannot change its outcome.
	CannotFail bool
	// Sample is set when any rows of one table will do, so that an engine which bills a whole scan may read a part.
	Sample Sample
}

// Sample is a request for any Rows rows of a Table.
type Sample struct {
	Table *Table
	Rows  int
}

// Rows streams a result. It must be closed, and may be closed before its end.
type Rows interface {
	Columns() []string
	Next() bool
	// AppendJSON appends one value of the current row as compact JSON.
	AppendJSON(dst []byte, column int) ([]byte, error)
	// Err reports what stopped Next.
	Err() error
	Close()
}

// Cost is what a statement was to an engine that keeps accounts.
type Cost struct {
	// QueryID is the engine's own name for the statement.
	QueryID     string
	BytesBilled int64
}

// Costed is implemented by Rows whose engine keeps accounts. The answer is valid once Next has returned, also after Close.
type Costed interface{ Cost() Cost }

// SelectOne is a Ping for any engine that can run SELECT 1.
func SelectOne(ctx context.Context, d Driver) error {
	rows, err := d.Query(ctx, Statement{SQL: "SELECT 1"})
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		continue
	}
	return rows.Err()
}
