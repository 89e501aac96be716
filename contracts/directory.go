package contracts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var contractName = regexp.MustCompile(`(?i)\.fluid\.(yaml|yml|json)$`)

// IsContractName reports whether a file is named as a contract is.
func IsContractName(path string) bool { return contractName.MatchString(path) }

// Files lists the contracts below a directory, in the order of their paths. It passes over hidden
// names, where editors and Kubernetes keep copies. It follows a link to a folder, unless the folder
// is listed under another name or holds the directory itself.
// With its error, which names each folder that it could not read, come the contracts in the others.
func Files(dir string) ([]string, error) { return listFiles(dir, true) }

// FilesWithin is Files for a caller who may not leave the directory: it follows no link to a folder.
func FilesWithin(dir string) ([]string, error) { return listFiles(dir, false) }

func listFiles(dir string, follow bool) ([]string, error) {
	l := listing{roots: []string{dir}, seen: map[string]bool{}}
	var home string
	for i := 0; i < len(l.roots); i++ {
		target, err := filepath.Abs(l.roots[i])
		if err == nil {
			target, err = filepath.EvalSymlinks(target)
		}
		switch {
		case err != nil:
			l.errs = append(l.errs, fmt.Errorf("reading %s: %w", l.roots[i], err))
		case i == 0:
			home = target
			l.walk(dir, target)
		case follow && !strings.HasPrefix(home, strings.TrimSuffix(target, "/")+"/"):
			l.walk(l.roots[i], target)
		}
	}
	if len(l.roots) > 1 { // one walk is in this order already
		slices.SortFunc(l.paths, func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })
	}
	return l.paths, errors.Join(l.errs...)
}

type listing struct {
	// roots are the directory and then the links to folders, so that a folder is met under its own name first.
	roots, paths []string
	// seen holds the real path of each folder that has been read.
	seen map[string]bool
	errs []error
}

// walk reads a root, whose real path is target.
func (l *listing) walk(root, target string) {
	// Each error is kept as it comes.
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch path := filepath.Join(root, name); {
		case err != nil:
			l.errs = append(l.errs, fmt.Errorf("reading %s: %w", root, err))
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
			folder := filepath.Join(target, name)
			if l.seen[folder] {
				return fs.SkipDir
			}
			l.seen[folder] = true
		case entry.Type() == fs.ModeSymlink && isFolder(path):
			l.roots = append(l.roots, path)
		case IsContractName(name):
			l.paths = append(l.paths, path)
		}
		return nil
	})
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
