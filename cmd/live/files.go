// Package live makes what a gateway serves out of its contract files and the
// operators' control events, and keeps it current as either changes.
package live

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/contracts"
)

const (
	// stillness is how long files must stay as they were read before that reading is served.
	// A YAML file that is cut short is often valid, and laxer than the whole.
	stillness = time.Second
	// longestHold is how long a still contract waits for others that go on changing.
	longestHold = 5 * stillness
)

// stamp is a path as it was just before it was read. The rest is zero if nothing was there.
type stamp struct {
	path  string
	inode uint64
	size  int64
	// touched is the system's own time of change, which no copy can set back.
	modified, touched unix.Timespec
}

// stampOf follows links, so swapping one changes every file behind it.
func stampOf(path string) stamp {
	var info unix.Stat_t
	_ = unix.Stat(path, &info) // reading the file reports why
	return stamp{path, info.Ino, info.Size, info.Mtim, info.Ctim}
}

func (s stamp) changed() bool { return s != stampOf(s.path) }

// reading is one attempt to load a contract.
type reading struct {
	product *contracts.Product
	err     error
	stamps  []stamp
	at      time.Time
}

// file is one contract's root file.
type file struct {
	// good is the newest version that loaded, and fault says why a later one did not.
	good  *contracts.Product
	fault error
	// latest is not served while it is held.
	latest reading
	held   bool
}

// Files are the contracts below a directory, or one contract. They are not safe for concurrent use.
type Files struct {
	// Dir is empty for one contract.
	Dir     string
	options contracts.Options
	byPath  map[string]*file
	listErr error
	shelf   *Shelf
}

// Shelf is the contracts of Files at one moment. It is immutable.
type Shelf struct {
	// Products are in the order of their paths, and have distinct ids.
	Products []*contracts.Product
	// Faults name the files that are left out, or served as they were before.
	Faults []error
	byID   map[string]*contracts.Product
	// home is the folder of the contract, or the directory.
	home string
}

// Product returns the contract with an id, or nil.
func (s *Shelf) Product(id string) *contracts.Product { return s.byID[id] }

// Open loads what an absolute path stands for. A faulty contract is an error only when it is the path itself.
func Open(path string, options contracts.Options) (*Files, error) {
	f := &Files{options: options, byPath: map[string]*file{}, shelf: &Shelf{home: filepath.Dir(path)}}
	paths := []string{path}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		f.Dir, f.shelf.home = path, path
		if paths, err = contracts.Files(path); err != nil {
			return nil, err
		}
	}
	f.read(paths, time.Now)
	if f.Dir == "" && f.byPath[path].latest.err != nil {
		return nil, f.byPath[path].latest.err
	}
	for path := range f.byPath {
		f.release(path)
	}
	f.options.Warn = nil // once is enough
	f.arrange()
	return f, nil
}

// Shelf returns the contracts as they are served now.
func (f *Files) Shelf() *Shelf { return f.shelf }

// read loads contracts and holds the results.
func (f *Files) read(paths []string, now func() time.Time) {
	var loaders errgroup.Group
	loaders.SetLimit(runtime.GOMAXPROCS(0))
	for _, path := range paths {
		if f.byPath[path] == nil {
			f.byPath[path] = &file{}
		}
		file, options := f.byPath[path], f.options
		loaders.Go(func() error {
			var r reading
			seen := map[string]bool{}
			options.Visit = func(path string) {
				if !seen[path] {
					seen[path], r.stamps = true, append(r.stamps, stampOf(path))
				}
			}
			r.product, r.err = contracts.Load(path, options)
			r.at = now()
			file.latest, file.held = r, true
			return nil
		})
	}
	_ = loaders.Wait() // each error is in its reading
}

// release serves a held reading.
func (f *Files) release(path string) {
	file := f.byPath[path]
	file.held, file.fault = false, file.latest.err
	switch _, gone := os.Lstat(path); {
	case file.fault == nil:
		file.good = file.latest.product
	case !errors.Is(file.fault, contracts.ErrNoContract):
	case f.Dir != "" && gone != nil:
		delete(f.byPath, path)
	default:
		file.good = nil
	}
}

// Look reads what has changed, and serves what has been still since an earlier look.
// It reports whether the shelf is a new one.
func (f *Files) Look(now func() time.Time) bool {
	began := now()
	changed, listErr := f.changes()
	f.read(changed, now)
	news := fmt.Sprint(listErr) != fmt.Sprint(f.listErr)
	f.listErr = listErr

	// Contracts that change together are served together.
	var still []string
	moving, overdue := false, false
	for path, file := range f.byPath {
		if age := began.Sub(file.latest.at); file.held && age >= stillness {
			still, overdue = append(still, path), overdue || age >= longestHold
		} else if file.held {
			moving = true
		}
	}
	if !moving || overdue {
		for _, path := range still {
			f.release(path)
			news = true
		}
	}
	if news {
		f.arrange()
	}
	return news
}

// changes lists the contracts that are new, or of which any file is not as it was read.
func (f *Files) changes() (paths []string, err error) {
	if f.Dir != "" {
		if _, err := os.Stat(f.Dir); err != nil {
			return nil, err // as while a volume is away; its contracts have not been deleted
		}
		var listed []string
		listed, err = contracts.Files(f.Dir)
		paths = slices.DeleteFunc(slices.Clone(listed), func(path string) bool { return f.byPath[path] != nil })
		f.followLinks(listed, paths)
	}
	for path, file := range f.byPath {
		if slices.ContainsFunc(file.latest.stamps, stamp.changed) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// followLinks renames each contract that is listed under a new path while its old one still leads to it.
func (f *Files) followLinks(listed, added []string) {
	if len(added) == 0 {
		return
	}
	byTarget, unlisted := map[string]string{}, maps.Clone(f.byPath)
	for _, path := range added {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			byTarget[target] = path
		}
	}
	for _, path := range listed {
		delete(unlisted, path)
	}
	for old, file := range unlisted {
		if target, err := filepath.EvalSymlinks(old); err == nil && byTarget[target] != "" {
			f.byPath[byTarget[target]] = file
			delete(f.byPath, old)
		}
	}
}

// arrange makes the shelf. Of several files with one id, the one that was
// being served goes on; if none was, nothing says whose policy holds.
func (f *Files) arrange() {
	next := &Shelf{byID: map[string]*contracts.Product{}, home: f.shelf.home}
	if f.listErr != nil {
		next.Faults = append(next.Faults, fmt.Errorf("new contracts may be missed: %w", f.listErr))
	}
	paths, claims := slices.Sorted(maps.Keys(f.byPath)), map[string][]string{}
	for _, path := range paths {
		if p := f.byPath[path].good; p != nil {
			claims[p.ID] = append(claims[p.ID], path)
		}
	}
	for _, path := range paths {
		p, fault := f.byPath[path].good, f.byPath[path].fault
		if p != nil && len(claims[p.ID]) > 1 {
			if served := f.shelf.byID[p.ID]; served == nil || served.Path != path {
				rivals := claims[p.ID][:min(len(claims[p.ID]), 5)]
				p, fault = nil, fmt.Errorf("%s: the id %q is used by each of %q: give each contract its own", path, p.ID, rivals)
			}
		}
		if p != nil {
			next.Products, next.byID[p.ID] = append(next.Products, p), p
		}
		if fault != nil && p != nil {
			next.Faults = append(next.Faults, fmt.Errorf("a contract keeps its last good policy: %w", fault))
		} else if fault != nil {
			next.Faults = append(next.Faults, fmt.Errorf("a contract is left out: %w", fault))
		}
	}
	f.shelf = next
}
