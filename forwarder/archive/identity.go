package archive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sluice/sluice/ledger/bus"
)

const (
	identityFile = "archive.id"
	writeLock    = "archive.lock"
	tidyLock     = "tidy.lock"
	// turnFile names the Sink that wrote last.
	turnFile = "archive.turn"
)

// ErrOther says that a directory is not the archive that a stream is trimmed for.
var ErrOther = errors.New("the stream's records go to another archive")

func readIdentity(dir string) (string, error) {
	text, err := os.ReadFile(filepath.Join(dir, identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(text)), err
}

// identify returns a directory's identity, and gives it one if it has none.
func identify(dir string) (string, error) {
	identity, err := readIdentity(dir)
	if identity != "" || err != nil {
		return identity, err
	}
	identity = rand.Text()
	return identity, replaceFile(filepath.Join(dir, identityFile), func(file *os.File) error {
		_, err := file.WriteString(identity + "\n")
		return err
	})
}

// Holds returns nil if dir is the archive that a place is in, and has the lines
// up to it. It returns ErrOther for another archive, and for a copy that has fallen behind.
func Holds(dir string, place bus.Place) error {
	identity, err := readIdentity(dir)
	if err != nil {
		return err
	} else if identity != place.Archive {
		return fmt.Errorf("%w, whose %s reads %s, and not to %s", ErrOther, identityFile, place.Archive, dir)
	}
	content, file, err := segment{path: filepath.Join(dir, filepath.Base(place.File))}.open(max(0, place.Offset-1))
	if err == nil {
		defer file.Close()
		_, err = io.CopyN(io.Discard, content, min(1, place.Offset))
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %s lacks the newest of them, in segment %s", ErrOther, dir, place.File)
	}
	return err
}

// takeTurn locks a directory for one change, and reports whether the last one
// was made under the same name. The lock is not held in between, so a process
// that is paused there keeps no other out.
func takeTurn(ctx context.Context, dir, name string) (unlock func(), wasLast bool, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(dir, writeLock))
	if locked, err := lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, false, fmt.Errorf("another process is in the middle of a write to the archive in %s: resume or stop it", dir)
	} else if !locked {
		return nil, false, err
	}
	unlock = func() { _ = lock.Close() } // closing the file releases it in any case
	path := filepath.Join(dir, turnFile)
	if last, err := os.ReadFile(path); err == nil && string(last) == name {
		return unlock, true, nil
	}
	if err := os.WriteFile(path, []byte(name), 0o600); err != nil {
		unlock()
		return nil, false, err
	}
	return unlock, false, nil
}
