// Package store mirrors records to a table of PostgreSQL or SQLite, under the keys of FLUID's store.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/forwarder/fluid"
)

const timeout = 10 * time.Second

// The table's name is its version. The record is text, since a JSON type would
// not keep the bytes that the chain covers. FLUID's key is not unique in a fleet.
const (
	createTable = `CREATE TABLE IF NOT EXISTS sluice_audit_v1 (
	writer        text   NOT NULL,
	seq           bigint NOT NULL,
	namespace     text   NOT NULL,
	key           text   NOT NULL,
	event         text   NOT NULL,
	timestamp_utc %s NOT NULL,
	record        text   NOT NULL,
	PRIMARY KEY (writer, seq)
)`
	insertInto = `INSERT INTO sluice_audit_v1 (writer, seq, namespace, key, event, timestamp_utc, record) VALUES `
)

// engine is what differs between the two.
type engine struct {
	open     func() (*sql.DB, error)
	timeType string
	// placeholder is that of the nth argument, from 1.
	placeholder func(n int) string
	isBadData   func(error) bool
}

// Sink is a forwarder.Receiver that connects when it is first used. A record that
// is delivered twice leaves one row.
type Sink struct {
	engine
	db *sql.DB
}

// Limits implements forwarder.Receiver.
func (*Sink) Limits() (records, bytes int) { return 1000, 4 << 20 }

// Send implements forwarder.Receiver.
func (s *Sink) Send(ctx context.Context, entries []*forwarder.Entry) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var createErr error
	if s.db == nil {
		if s.db, err = s.open(); err != nil {
			return err
		}
		// A role that may only insert fails here, and needs no more once the table is there.
		_, createErr = s.db.ExecContext(ctx, fmt.Sprintf(createTable, s.timeType))
	}
	statement, arguments := s.insert(entries)
	switch _, err = s.db.ExecContext(ctx, statement, arguments...); {
	case err == nil:
		return nil
	case s.isBadData(err):
		return fmt.Errorf("%w: %w", forwarder.ErrBadData, err)
	}
	return errors.Join(err, createErr, s.Close())
}

func (s *Sink) insert(entries []*forwarder.Entry) (statement string, arguments []any) {
	rows := make([]string, len(entries))
	for i, e := range entries {
		values := []any{string(e.Writer), int64(e.Seq), "audit", fluid.Stamp(e) + "_" + string(e.Event), string(e.Event), string(e.Timestamp), string(e.Line)}
		marks := make([]string, len(values))
		for j := range marks {
			marks[j] = s.placeholder(len(arguments) + j + 1)
		}
		rows[i], arguments = "("+strings.Join(marks, ",")+")", append(arguments, values...)
	}
	return insertInto + strings.Join(rows, ",") + " ON CONFLICT DO NOTHING", arguments
}

// Close implements forwarder.Receiver.
func (s *Sink) Close() error {
	db := s.db
	if s.db = nil; db == nil {
		return nil
	}
	return db.Close()
}
