package embedded

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/sluice/sluice/ledger"
)

// secret returns given, or else the one in the named file. That is text, so it
// means the same when it is moved to the environment.
func (d stateDir) secret(given []byte, name string) ([]byte, error) {
	if len(given) > 0 {
		return given, nil
	}
	var random [32]byte
	_, _ = rand.Read(random[:]) // never fails
	secret, err := d.readOrCreate(name, hex.EncodeToString(random[:]))
	if err == nil && len(secret) < len(random) {
		err = fmt.Errorf("%s has %d bytes and needs %d or more: restore it, or delete it to have a new one made", d.path(name), len(secret), len(random))
	}
	return secret, err
}

func (d stateDir) rememberedKeys() ([]ledger.PublicKey, error) {
	entries, err := os.ReadDir(d.path(keysDir))
	var keys []ledger.PublicKey
	for _, entry := range entries {
		if key, err := ledger.ParsePublicKey(entry.Name()); err == nil {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// rememberKey notes that a key seals here, and that it is in use until the lock is closed.
func (d stateDir) rememberKey(key ledger.PublicKey) (*flock.Flock, error) {
	name := filepath.Join(keysDir, key.String())
	if _, err := d.readOrCreate(name, ""); err != nil {
		return nil, err
	}
	lock := flock.New(d.path(name))
	return lock, lock.RLock()
}

// HasAnotherSecret reports whether a process is using a state directory with another secret than
// Open would use, or only such processes ever have. It changes nothing.
func HasAnotherSecret(cfg Config) (bool, error) {
	dir := stateDir(cfg.StateDir)
	keys, err := dir.rememberedKeys()
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(keys) == 0 {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if dir.lacksSecret(cfg.Secret) {
		return true, nil
	}
	own, err := dir.publicKey(cfg.Secret)
	if err != nil {
		return false, err
	}
	for _, key := range keys {
		if key == own {
			continue
		}
		if used, err := dir.inUse(key); used || err != nil {
			return used, err
		}
	}
	return !slices.Contains(keys, own), nil
}

func (d stateDir) inUse(key ledger.PublicKey) (bool, error) {
	lock := flock.New(d.path(keysDir, key.String()))
	defer lock.Close()
	free, err := lock.TryLock()
	return !free && err == nil, err
}

// lacksSecret reports whether none is given, and the directory has none of its own.
func (d stateDir) lacksSecret(given []byte) bool {
	_, err := os.Stat(d.path(secretFile))
	return err != nil && len(given) == 0
}

func (d stateDir) publicKey(given []byte) (key ledger.PublicKey, err error) {
	secret, err := d.secret(given, secretFile)
	if err != nil {
		return key, err
	}
	return ledger.PublicKeyOf(secret)
}
