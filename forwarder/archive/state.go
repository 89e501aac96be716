package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
)

const (
	stateFile = "archive.json"
	format    = 1

	// How long a writer is remembered after its last record. One that stopped
	// retries for seconds; one that did not may be cut off and still trying.
	rememberStopped = time.Hour
	rememberOthers  = 7 * 24 * time.Hour
)

// state is what the sink needs to drop repeats. The segments are the truth:
// this is a summary of them up to a cursor, saved to spare reading them all.
type state struct {
	Format  int              `json:"format"`
	Cursor  cursor           `json:"cursor"`
	Through bus.Position     `json:"through"`
	Writers map[string]*mark `json:"writers"`
}

// mark is the newest archived record of a writer.
type mark struct {
	Seq    uint64    `json:"seq"`
	Forget time.Time `json:"forget"`
}

func loadState(dir string) (*state, error) {
	path := filepath.Join(dir, stateFile)
	s := &state{Format: format, Writers: map[string]*mark{}}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, s)
	if s.Format != format {
		return nil, fmt.Errorf("the archive in %s has format %d and this Sluice writes format %d: upgrade Sluice", dir, s.Format, format)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: delete it, and it is rebuilt from the segments: %w", path, err)
	}
	if s.Writers == nil {
		s.Writers = map[string]*mark{}
	}
	return s, nil
}

func (s *state) save(dir string, now time.Time) error {
	maps.DeleteFunc(s.Writers, func(_ string, m *mark) bool { return m == nil || m.Forget.Before(now) })
	return replaceFile(filepath.Join(dir, stateFile), func(file *os.File) error { return json.MarshalWrite(file, s) })
}

// admit reports whether a record is new, and remembers its writer until forget.
func (s *state) admit(r ledger.Record, forget time.Time) bool {
	m := s.Writers[string(r.Writer)]
	if m == nil {
		m = &mark{}
		s.Writers[string(r.Writer)] = m
	}
	isNew := r.Seq > m.Seq
	m.Seq, m.Forget = max(m.Seq, r.Seq), forget
	return isNew
}
