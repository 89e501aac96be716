package live

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/ledger/control"
)

// Config configures a Catalog.
type Config struct {
	Files *Files
	// ExposeID picks the expose of a single contract. Empty means its only one.
	ExposeID string
	Reach    Reach
	// Prepare gives an expose the command line's rules, or says why it cannot be served.
	Prepare func(*contracts.Expose) (*contracts.Expose, error)
}

// Update is what to serve from now on.
type Update struct {
	Exposes []*contracts.Expose
	// Changed is false when only the faults are news. Fresh holds the exposes that were not served before.
	Changed bool
	Fresh   map[*contracts.Expose]bool
	// Faults are all that stand, and NewFaults those that did not before.
	Faults, NewFaults []error
}

// Catalog is a gateway's files plus the control events.
type Catalog struct {
	config Config

	mu       sync.Mutex
	shelf    *Shelf
	state    *control.State
	composer Composer
	// portID is the expose of a single contract, which stays the one while others come and go.
	portID   string
	prepared map[*contracts.Expose]*contracts.Expose
	serve    func(Update)
	last     *Update
}

// New makes a Catalog, to be given a state and then started.
func New(config Config) *Catalog {
	return &Catalog{config: config, shelf: config.Files.Shelf(), portID: config.ExposeID}
}

// Apply serves the files under a state of the control stream.
func (c *Catalog) Apply(state *control.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state = state; c.serve != nil {
		c.update()
	}
}

// Start calls serve with the first Update before it returns, and later with each other, one at a time.
func (c *Catalog) Start(serve func(Update)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serve = serve
	c.update()
}

// Shelf returns the files as they are served.
func (c *Catalog) Shelf() *Shelf {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shelf
}

// Watch reloads the files until the context ends. Call it after Start.
func (c *Catalog) Watch(ctx context.Context) {
	// A large catalog is looked at less often, so that watching takes about a fortieth of a core.
	const restPerLook, longestRest = 40, 5 * time.Second
	for rest := stillness; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		began := time.Now()
		news := c.config.Files.Look(time.Now)
		rest = min(max(stillness, restPerLook*time.Since(began)), longestRest)
		if news {
			c.mu.Lock()
			c.shelf = c.config.Files.Shelf()
			c.update()
			c.mu.Unlock()
		}
	}
}

func (c *Catalog) update() {
	port := c.config.Files.Dir == ""
	items, faults := c.composer.Compose(c.shelf, c.state, !port)
	u := &Update{Fresh: map[*contracts.Expose]bool{}, Faults: slices.Concat(c.shelf.Faults, faults)}
	if port && len(c.shelf.Products) > 0 {
		if e, err := c.shelf.Products[0].Expose(c.config.ExposeID); err == nil {
			c.portID = e.ID
		}
		if items = slices.DeleteFunc(items, func(item Item) bool { return item.ID != c.portID }); len(items)+len(faults) == 0 {
			u.Faults = append(u.Faults, fmt.Errorf("nothing is served, because %s no longer has the expose %s", c.shelf.Products[0].ID, c.portID))
		}
	}
	prepared := make(map[*contracts.Expose]*contracts.Expose, len(items))
	for _, item := range items {
		if item.Retired {
			continue
		}
		e, err := c.prepare(item)
		if err != nil {
			u.Faults = append(u.Faults, fmt.Errorf("%s: the expose %s/%s is left out: %w", item.Product.Path, item.Product.ID, item.ID, err))
			continue
		}
		if c.prepared[item.Expose] == nil {
			u.Fresh[e] = true
		}
		prepared[item.Expose], u.Exposes = e, append(u.Exposes, e)
	}
	u.Changed, u.NewFaults = true, u.Faults
	if c.last != nil {
		u.Changed, u.NewFaults = !slices.Equal(u.Exposes, c.last.Exposes), newAmong(u.Faults, c.last.Faults)
	}
	c.prepared, c.last = prepared, u
	c.serve(*u)
}

func (c *Catalog) prepare(item Item) (*contracts.Expose, error) {
	if err := c.config.Reach.Check(item); err != nil {
		return nil, err
	}
	if e := c.prepared[item.Expose]; e != nil {
		return e, nil
	}
	return c.config.Prepare(item.Expose)
}

func newAmong(faults, known []error) []error {
	seen := map[string]bool{}
	for _, fault := range known {
		seen[fault.Error()] = true
	}
	return slices.DeleteFunc(slices.Clone(faults), func(fault error) bool { return seen[fault.Error()] })
}
