package contracts

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
)

var contractName = regexp.MustCompile(`(?i)\.fluid\.(yaml|yml|json)$`)

// Files lists the contracts below a directory, in the order of their paths. It
// passes over hidden names, where editors and Kubernetes keep copies.
func Files(dir string) ([]string, error) {
	var paths []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("reading %s: %w", dir, err)
		case path != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && contractName.MatchString(path):
			paths = append(paths, filepath.Join(dir, path))
		}
		return nil
	})
	return paths, err
}

// LoadDir loads every contract below a directory. One that is faulty is left
// out, with an entry in faults. So are two that have one id, since nothing says
// whose policy holds.
func LoadDir(dir string, opts Options) (products []*Product, faults []error, err error) {
	paths, err := Files(dir)
	if err != nil {
		return nil, nil, err
	}
	loaded, errs := make([]*Product, len(paths)), make([]error, len(paths))
	var loaders errgroup.Group
	loaders.SetLimit(runtime.GOMAXPROCS(0))
	for i, path := range paths {
		loaders.Go(func() error {
			loaded[i], errs[i] = Load(path, opts)
			return nil
		})
	}
	_ = loaders.Wait() // each error is in errs

	claims := map[string][]string{}
	for i, product := range loaded {
		if errs[i] == nil {
			claims[product.ID] = append(claims[product.ID], paths[i])
		}
	}
	for i, product := range loaded {
		switch {
		case errs[i] != nil:
			faults = append(faults, errs[i])
		case len(claims[product.ID]) > 1:
			faults = append(faults, fmt.Errorf("%s: the id %q is used by each of %q: give each contract its own", paths[i], product.ID, claims[product.ID]))
		default:
			products = append(products, product)
		}
	}
	return products, faults, nil
}
