// Package drivertest is the conformance suite that every driver must pass, on
// its real engine. Its SQL is what PostgreSQL and DuckDB have in common.
package drivertest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/dialect"
)

// Fixture creates the table that Target.Source must serve.
const Fixture = `CREATE TABLE conformance (
	id BIGINT, n INTEGER, price DECIMAL(10,2), ratio FLOAT4, born DATE, seen TIMESTAMP, sent TIMESTAMPTZ, took INTERVAL, code TEXT, ok BOOLEAN);
INSERT INTO conformance VALUES
	(9007199254740992, 1, 1.00, 0.1, '2024-01-02', '2024-01-02 03:04:05', '2024-01-02 03:04:05+00', '1 month 2 days 03:04:05.5', '007', true),
	(9007199254740993, 2, 1.01, 16777216, '2024-01-03', '2024-01-03 00:00:00', '2024-01-03 00:00:00+00', '2 days', 'it''s "x"', false),
	(3, 7, NULL, NULL, DATE '0001-01-01' - 1, NULL, NULL, NULL, '', NULL)`

// Target is an engine under test.
type Target struct {
	Dialect *dialect.Dialect
	// Driver must allow at least two statements at once. Run does not close it.
	Driver drivers.Driver
	Source *drivers.Source
	// Values are checked as the common ones are, for types or spellings that are the engine's own.
	Values []Value
	// List and Struct are templates that wrap a value in a list, and in a struct
	// with the member "v". Struct is empty where the engine has no such literal.
	List, Struct string
	// Refused are more statements that must fail and change nothing.
	Refused []string
	// Busy reports whether the engine is running a statement that holds the marker.
	// It is nil for an engine in this process, whose calls return only once it has stopped.
	Busy func(marker string) bool
	// Restart restarts the engine. It is nil where there is no server.
	Restart func() error
	// Untrusted is set on every statement.
	Untrusted bool
}

// Run runs the suite.
func Run(t *testing.T, target Target) {
	table, err := target.Driver.Table(t.Context(), target.Source)
	if err != nil {
		t.Fatal(err)
	}
	s := &suite{Target: target, table: table}
	if _, ok := target.Driver.(drivers.Estimator); ok {
		t.Run("Estimate", s.testEstimate)
	}
	if target.Untrusted {
		s.Driver = Untrusted{target.Driver}
	}
	t.Run("Table", s.testTable)
	t.Run("Values", s.testValues)
	t.Run("Results", s.testResults)
	t.Run("Arguments", s.testArguments)
	t.Run("BadArguments", s.testBadArguments)
	t.Run("Pseudonym", s.testPseudonym)
	t.Run("Truncate", s.testTruncate)
	t.Run("ReadOnly", s.testReadOnly)
	t.Run("PrivateErrors", s.testPrivateErrors)
	t.Run("Cancellation", s.testCancellation)
	t.Run("LargeRows", s.testLargeRows)
	t.Run("Concurrency", s.testConcurrency)
	if target.Restart != nil {
		t.Run("Reconnection", s.testReconnection)
	}
}

// Untrusted is a driver that marks every statement as untrusted.
type Untrusted struct{ drivers.Driver }

// Query runs the statement as a caller's own.
func (u Untrusted) Query(ctx context.Context, stmt drivers.Statement) (drivers.Rows, error) {
	stmt.Untrusted = true
	return u.Driver.Query(ctx, stmt)
}

type suite struct {
	Target
	table *drivers.Table
}

// Read runs a statement and returns its values as JSON, with commas between
// them and a line for each row.
func Read(ctx context.Context, d drivers.Driver, stmt drivers.Statement) (string, error) {
	rows, err := d.Query(ctx, stmt)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var out []byte
	for separator := ""; rows.Next(); separator = "\n" {
		for i := range rows.Columns() {
			if out, err = rows.AppendJSON(append(out, separator...), i); err != nil {
				return "", err
			}
			separator = ","
		}
	}
	return string(out), rows.Err()
}

// Expect fails the test unless Read gives want.
func Expect(t *testing.T, d drivers.Driver, want, sql string, args ...string) {
	t.Helper()
	if got, err := Read(t.Context(), d, drivers.Statement{SQL: sql, Args: args}); err != nil || got != want {
		t.Errorf("%s %q\n got %s (error: %v)\nwant %s", sql, args, got, err, want)
	}
}

// ExpectError fails the test unless err has the class, and each of the words in its message.
func ExpectError(t *testing.T, err error, class drivers.Class, words ...string) {
	t.Helper()
	ours, ok := errors.AsType[*drivers.Error](err)
	if !ok || ours.Class != class {
		t.Errorf("got error %#v, want one of class %d with %q", err, class, words)
		return
	}
	for _, word := range words {
		if !strings.Contains(ours.Message, word) {
			t.Errorf("message %q lacks %q", ours.Message, word)
		}
	}
}

// Eventually fails the test unless the condition comes to hold.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// sql fills in {t}, the table, and ?, the one argument.
func (s *suite) sql(template string) string {
	return strings.NewReplacer("{t}", s.table.SQL, "?", s.Dialect.Placeholder(1)).Replace(template)
}

func (s *suite) read(t *testing.T, template string, args ...string) (string, error) {
	return Read(t.Context(), s.Driver, drivers.Statement{SQL: s.sql(template), Args: args})
}

func (s *suite) expect(t *testing.T, want, template string, args ...string) {
	t.Helper()
	Expect(t, s.Driver, want, s.sql(template), args...)
}
