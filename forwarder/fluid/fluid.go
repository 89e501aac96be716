// Package fluid writes data_access records in the layout of FLUID's gateway,
// one file for each, for tools that already read it. It is a copy for
// convenience: the files are not synced and carry no chain.
package fluid

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/ledger"
)

// Wants selects the records that FLUID's gateway writes: the calls.
func Wants(e *forwarder.Entry) bool { return e.Is(ledger.EventAccess) }

// Files writes the records that Wants selects. A record's name depends on the
// record alone, so one that is delivered twice leaves one file.
type Files struct {
	root     string
	stop     context.CancelFunc
	rotating sync.WaitGroup
}

// New fails unless root can be written to. It rotates root now and every hour.
func New(root string, rotation Rotation, logger *slog.Logger) (*Files, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	probe, err := os.CreateTemp(root, ".sluice")
	if err != nil {
		return nil, err
	}
	defer os.Remove(probe.Name())
	if err := probe.Close(); err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	f := &Files{root: root, stop: stop}
	f.rotating.Go(func() { rotation.keepApplying(life, root, logger) })
	return f, nil
}

// Limits implements forwarder.Receiver.
func (*Files) Limits() (records, bytes int) { return 1000, 4 << 20 }

// Send implements forwarder.Receiver.
func (f *Files) Send(_ context.Context, entries []*forwarder.Entry) error {
	err := os.MkdirAll(f.root, 0o700)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = f.write(entries[i])
	}
	return err
}

func (f *Files) write(e *forwarder.Entry) error {
	document := slices.Concat([]byte(`{"event":"`+ledger.EventAccess+`","payload":`), e.Payload,
		[]byte(`,"timestamp_utc":"`), e.Timestamp, []byte(`"}`))
	body, err := jsontext.AppendFormat(nil, document,
		jsontext.ReorderRawObjects(true), jsontext.WithIndent("  "), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return fmt.Errorf("%w: %w", forwarder.ErrBadData, err)
	}
	pid, random, _ := strings.Cut(string(e.Writer), "-")
	path := filepath.Join(f.root, fmt.Sprintf("%s-%s-%.6s-%06d_%s.json", Stamp(e), pid, random, e.Seq, ledger.EventAccess))
	if err := os.WriteFile(path+".part", body, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".part", path)
}

// Stamp is a record's time as FLUID's file names and keys begin with it.
func Stamp(e *forwarder.Entry) string {
	return fmt.Sprintf("%s_%06d", e.At.Format("20060102T150405Z"), e.At.Nanosecond()/1000)
}

// Close implements forwarder.Receiver.
func (f *Files) Close() error {
	f.stop()
	f.rotating.Wait()
	return nil
}
