package cmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/gofrs/flock"
)

const scratchPrefix = "sluice-scratch-"

// scratch is a process's private folder for what engines put on disk, which
// includes unmasked copies of data files. The folder is locked for as long as
// its process lives, so the next process can tell one that a crash left behind.
type scratch struct {
	path     string
	lock     *flock.Flock
	sweeping sync.WaitGroup
}

// newScratch also sweeps, in the background.
func newScratch() (*scratch, error) {
	for {
		path, err := os.MkdirTemp("", scratchPrefix)
		if err != nil {
			return nil, fmt.Errorf("%w: set TMPDIR to a folder that may be written to", err)
		}
		s := &scratch{path: path, lock: folderLock(path)}
		// Where folders cannot be locked, no sweep can claim this one either.
		_ = s.lock.Lock()
		if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
			s.sweeping.Go(s.sweep)
			return s, nil
		}
		s.lock.Close() // another process swept it before it was locked
	}
}

func folderLock(path string) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW))
}

// sweep deletes this user's folders that no process holds. One that cannot be
// deleted is left for the next sweep.
func (s *scratch) sweep() {
	parent := filepath.Dir(s.path)
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		path := filepath.Join(parent, entry.Name())
		if !strings.HasPrefix(entry.Name(), scratchPrefix) || path == s.path {
			continue
		}
		if info, err := entry.Info(); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			continue
		}
		lock := folderLock(path)
		if free, _ := lock.TryLock(); free {
			os.RemoveAll(path)
			lock.Close()
		}
	}
}

func (s *scratch) close() error {
	s.sweeping.Wait()
	return errors.Join(os.RemoveAll(s.path), s.lock.Close())
}
