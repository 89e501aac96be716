package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// What a state directory holds.
const (
	formatFile    = "format"
	secretFile    = "secret"
	pseudonymFile = "pseudonym-key"
	archiveDir    = "audit"
	streamDir     = "stream"
	// keysDir has an empty file named after each public key that has sealed here. A process locks its own.
	keysDir = "keys"
	// ownersDir says which writers' calls go to which of FLUID's sinks.
	ownersDir = "sinks"
	// runDir is private whatever the mode of the state directory, and so is the socket in it.
	runDir     = "run"
	holderLock = "holder.lock"
	setupLock  = "setup.lock"
	socketFile = "socket"
)

const format = "1"

// stateDir is an absolute path.
type stateDir string

func (d stateDir) path(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

func openStateDir(path string) (stateDir, error) {
	if path == "" {
		return "", errors.New("there is no state directory: pass --state-dir")
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	d := stateDir(absolute)
	if err := d.prepare(); err != nil {
		return "", fmt.Errorf("state directory %s cannot be used (choose another with --state-dir): %w", absolute, err)
	}
	return d, nil
}

func (d stateDir) prepare() error {
	if err := os.MkdirAll(d.path(runDir), 0o700); err != nil {
		return err
	}
	found, err := d.readOrCreate(formatFile, format)
	if err != nil {
		return err
	}
	if string(found) != format {
		return fmt.Errorf("it has format %.20q and this Sluice uses format %s", found, format)
	}
	for _, name := range []string{archiveDir, streamDir, keysDir, ownersDir} {
		if err := os.MkdirAll(d.path(name), 0o700); err != nil {
			return err
		}
	}
	// A copy of the directory may have lost its modes, and the socket has no other guard.
	return errors.Join(os.Chmod(d.path(runDir), 0o700), os.Chmod(d.path(streamDir), 0o700))
}

// readOrCreate returns a file's text without the space around it. Of several
// processes that find it missing, one writes it and all read the same.
func (d stateDir) readOrCreate(name, content string) ([]byte, error) {
	data, err := os.ReadFile(d.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		lock := flock.New(d.path(runDir, setupLock))
		if err := lock.Lock(); err != nil {
			return nil, err
		}
		defer lock.Close()
		if data, err = os.ReadFile(d.path(name)); errors.Is(err, fs.ErrNotExist) {
			return []byte(content), writeDurably(d.path(name), content+"\n")
		}
	}
	return bytes.TrimSpace(data), err
}

func writeDurably(path, content string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return errors.Join(renameio.WriteFile(path, []byte(content), 0o600, renameio.WithTempDir(dir.Name())), dir.Sync())
}
