package gateway

import (
	"context"
	"strings"
	"sync"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/gateway/compile"
	"github.com/sluice/sluice/limiter"
)

// Catalog is the exposes on offer at one moment. It is immutable.
type Catalog struct {
	entries []*Entry
	// port is true for FLUID's output port, whose one expose needs no naming.
	port  bool
	byKey map[string]*Entry
	// byID and byReference find entries by a name in lower case. The second
	// needs every binding, so it is made only when the first has no answer.
	byID        map[string][]*Entry
	byReference func() map[string][]*Entry
	// byEntity holds the places of the entries that have an entity as a unique key.
	byEntity func() map[string][]int
}

// Entry is an expose in a catalog.
type Entry struct {
	*contracts.Expose
	// key names the expose in limits, in the ledger's totals and in its port's path.
	key string
	// qualified is its name for a caller who may read another of the same id.
	qualified    string
	connections  *Connections
	freshness    contracts.Freshness
	ownBudget    []limiter.Budget
	policyDigest func() string
	locate       func() (*Location, error)
	// layouts holds a *compile.Layout for each *contracts.View.
	layouts sync.Map
}

// Catalog makes a catalog in which a call names the exposes that it reads.
func (c *Connections) Catalog(exposes []*contracts.Expose) *Catalog {
	entries := make([]*Entry, len(exposes))
	for i, expose := range exposes {
		entries[i] = &Entry{
			Expose:       expose,
			key:          expose.Product.ID + "/" + expose.ID,
			qualified:    expose.Product.ID + "." + expose.ID,
			connections:  c,
			freshness:    expose.Freshness(),
			policyDigest: sync.OnceValue(expose.Rules.Digest),
			locate:       sync.OnceValues(func() (*Location, error) { return c.locate(expose) }),
		}
		if expose.MaxTokensPerDay > 0 {
			entries[i].ownBudget = []limiter.Budget{{Key: "expose:" + entries[i].key, Limit: expose.MaxTokensPerDay}}
		}
	}
	return newCatalog(entries, false)
}

// Port makes the catalog of a FLUID output port. With no expose, it is one whose contract has been withdrawn.
func (c *Connections) Port(expose *contracts.Expose) *Catalog {
	if expose == nil {
		return newCatalog(nil, true)
	}
	return newCatalog(c.Catalog([]*contracts.Expose{expose}).entries, true)
}

func newCatalog(entries []*Entry, port bool) *Catalog {
	c := &Catalog{entries: entries, port: port, byKey: make(map[string]*Entry, len(entries))}
	for _, e := range entries {
		c.byKey[e.key] = e
	}
	c.byID = c.index(func(e *Entry) []string { return []string{e.ID, e.qualified} })
	c.byReference = sync.OnceValue(func() map[string][]*Entry { return c.index((*Entry).references) })
	c.byEntity = sync.OnceValue(c.indexEntities)
	return c
}

func (c *Catalog) index(namesOf func(*Entry) []string) map[string][]*Entry {
	index := map[string][]*Entry{}
	for _, e := range c.entries {
		for _, name := range namesOf(e) {
			name = strings.ToLower(name)
			index[name] = append(index[name], e)
		}
	}
	return index
}

// references holds the entry's tableReference as SQL's parser would give it, without quotes.
func (e *Entry) references() []string {
	location, err := e.Locate()
	if err != nil {
		return nil
	}
	return []string{unquoted.Replace(location.Source.Reference)}
}

var unquoted = strings.NewReplacer(`"`, "", "`", "")

// withID returns every entry that an id could mean, whoever asks.
func (c *Catalog) withID(name string) []*Entry {
	if name == "" {
		return c.entries
	}
	if e := c.byKey[name]; e != nil {
		return []*Entry{e}
	}
	return c.byID[strings.ToLower(name)]
}

func (c *Catalog) withReference(name string) []*Entry {
	return c.byReference()[unquoted.Replace(strings.ToLower(name))]
}

// Entries returns the exposes in the order they were given.
func (c *Catalog) Entries() []*Entry { return c.entries }

// IsPort reports whether the catalog is an output port, which offers FLUID's tools alone.
func (c *Catalog) IsPort() bool { return c.port }

// Port returns the expose of an output port, and nothing for any other catalog.
// Its policy guards every call, also one that was too faulty to name an expose.
func (c *Catalog) Port() []*Entry {
	if !c.port {
		return nil
	}
	return c.entries
}

// Locate checks the entry's binding. It does not contact the engine.
func (e *Entry) Locate() (*Location, error) { return e.locate() }

// Probe checks that the engine answers and has the table that the contract describes.
func (e *Entry) Probe(ctx context.Context) error {
	location, err := e.Locate()
	if err != nil {
		return err
	}
	if err := location.conn.driver.Ping(ctx); err != nil {
		return err
	}
	_, err = e.layout(ctx, location, e.View(&contracts.Caller{}))
	return err
}

// layout matches a view to the engine's table, again whenever that has changed.
func (e *Entry) layout(ctx context.Context, at *Location, view *contracts.View) (*compile.Layout, error) {
	table, err := at.conn.driver.Table(ctx, at.Source)
	if err != nil {
		return nil, err
	}
	if cached, ok := e.layouts.Load(view); ok && cached.(*compile.Layout).Table == table {
		return cached.(*compile.Layout), nil
	}
	layout, err := compile.NewLayout(e.Expose, view, table, at.Engine.Dialect, e.connections.pseudonymKey)
	if err != nil {
		return nil, err
	}
	e.layouts.Store(view, layout)
	return layout, nil
}
