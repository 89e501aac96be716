package live

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/ledger/control"
)

// Item is an expose with its origin.
type Item struct {
	*contracts.Expose
	// Publication is nil for an expose that comes from a file, and Overrides the file's contract that it replaces.
	Publication *control.Event
	Overrides   *contracts.Product
	Retired     bool
}

// Composer lays published contracts over files. It loads each publication once.
type Composer struct {
	loaded map[*control.Event]publication
}

type publication struct {
	home    string
	product *contracts.Product
	err     error
}

// Compose lists the exposes of the files, or those published in their place,
// and then with others those of the remaining publications. One that cannot be
// loaded still hides its file, whose policy was meant to be replaced.
func (c *Composer) Compose(shelf *Shelf, state *control.State, others bool) (items []Item, faults []error) {
	var ids []string
	for _, p := range shelf.Products {
		ids = append(ids, p.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(state.Published)) {
		if others && shelf.byID[id] == nil {
			ids = append(ids, id)
		}
	}
	loaded := map[*control.Event]publication{}
	for _, id := range ids {
		product, item := shelf.byID[id], Item{Publication: state.Published[id]}
		if event := item.Publication; event != nil {
			p := c.load(event, shelf)
			if loaded[event], item.Overrides, product = p, product, p.product; p.err != nil {
				faults = append(faults, fmt.Errorf("the published contract %s is left out: %w", id, p.err))
				continue
			}
		}
		for _, item.Expose = range product.Exposes {
			item.Retired = state.Retires(id, item.ID)
			items = append(items, item)
		}
	}
	c.loaded = loaded
	return items, faults
}

// load puts a published contract beside the file that it overrides, or else at
// the top of the directory, which is where its relative paths then begin.
func (c *Composer) load(event *control.Event, shelf *Shelf) publication {
	p := publication{home: shelf.home}
	if file := shelf.byID[event.Target]; file != nil {
		p.home = filepath.Dir(file.Path)
	}
	if cached := c.loaded[event]; cached.home == p.home {
		return cached
	}
	p.product, p.err = Load(event, p.home)
	return p
}

// Load loads a published contract as if it lay in a folder.
func Load(event *control.Event, home string) (*contracts.Product, error) {
	product, err := contracts.LoadBundled(filepath.Join(home, fmt.Sprint("published#", event.N)), event.Contract)
	if err == nil && product.ID != event.Target {
		return nil, fmt.Errorf("it has the id %q: publish it again", product.ID)
	}
	return product, err
}

// Reach is what of a gateway's machine a published binding may use. Besides
// that, it may have the very binding that the overridden file gives its expose.
type Reach struct {
	// Files is true when the operator has named the readable folders.
	Files     bool
	Variables []string
}

// Check refuses a published expose that reaches further.
func (r Reach) Check(item Item) error {
	if item.Publication == nil {
		return nil
	}
	b, own := item.Binding, contracts.Binding{}
	if item.Overrides != nil {
		if e, err := item.Overrides.Expose(item.ID); err == nil && e.Binding.Platform == b.Platform {
			own = e.Binding
		}
	}
	if reflect.DeepEqual(b, own) {
		return nil
	}
	if b.Platform == "local" && !r.Files {
		return errors.New("it binds a local file that this gateway's own contract does not: name the folders that published contracts may read in --readable-paths")
	}
	texts := slices.Clone(b.Attach)
	for _, key := range slices.Sorted(maps.Keys(b.Location)) {
		// A value is shown to callers under some keys and not under others, so it may not move.
		if b.Location[key] != own.Location[key] {
			texts = append(texts, b.Location[key])
		}
	}
	for _, text := range texts {
		for _, name := range contracts.Variables(text) {
			if !slices.Contains(r.Variables, name) {
				return fmt.Errorf("its binding reads the variable %s, which callers could then see: if that is no secret, add it to --published-env", name)
			}
		}
	}
	return nil
}
