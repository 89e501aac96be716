// Package fluid writes data_access records in the layout of FLUID's gateway,
// one file for each, for tools that already read it. It is a copy for
// convenience: the files are not synced and carry no chain.
package fluid

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
)

// Roots says where each writer's records go, since processes that share a
// ledger need not share a directory.
type Roots interface {
	// Root returns a writer's directory, or "" if it has none.
	Root(writer string) (string, error)
	// Forget is called once all of a writer's records are written.
	Forget(writer string) error
}

// Sink writes the files. A record's name depends on the record alone, so one
// that is delivered twice leaves one file.
type Sink struct{ Roots Roots }

// Write implements forwarder.Sink.
func (s Sink) Write(ctx context.Context, messages []bus.Message) error {
	roots := map[string]string{}
	for _, m := range messages {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.writeBatch(m.Lines, roots); err != nil {
			return err
		}
	}
	return nil
}

// Close implements forwarder.Sink.
func (Sink) Close() error { return nil }

func (s Sink) writeBatch(lines []byte, roots map[string]string) error {
	for line := range bytes.Lines(lines) {
		record, err := ledger.Parse(bytes.TrimSuffix(line, []byte("\n")))
		if err != nil {
			continue // the archive keeps it
		}
		root, known := roots[string(record.Writer)]
		if !known {
			if root, err = s.prepare(string(record.Writer)); err != nil {
				return err
			}
			roots[string(record.Writer)] = root
		}
		switch {
		case root == "":
			return nil // a batch is all of one writer
		case record.Is(ledger.EventAccess):
			err = writeFile(root, record)
		case record.Is(ledger.EventStop):
			err = s.Roots.Forget(string(record.Writer))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Sink) prepare(writer string) (string, error) {
	root, err := s.Roots.Root(writer)
	if err != nil || root == "" {
		return "", err
	}
	return root, os.MkdirAll(root, 0o700)
}

func writeFile(root string, record ledger.Record) error {
	at, timeErr := record.Time()
	document := slices.Concat([]byte(`{"event":"`+ledger.EventAccess+`","payload":`), record.Payload,
		[]byte(`,"timestamp_utc":"`), record.Timestamp, []byte(`"}`))
	body, err := jsontext.AppendFormat(nil, document,
		jsontext.ReorderRawObjects(true), jsontext.WithIndent("  "), jsontext.AllowDuplicateNames(true))
	if errors.Join(timeErr, err) != nil {
		return nil // no writer makes such a record, and it must not hold up the rest
	}
	pid, random, _ := strings.Cut(string(record.Writer), "-")
	path := filepath.Join(root, fmt.Sprintf("%s_%06d-%s-%.6s-%06d_%s.json",
		at.Format("20060102T150405Z"), at.Nanosecond()/1000, pid, random, record.Seq, ledger.EventAccess))
	if err := os.WriteFile(path+".part", body, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".part", path)
}
