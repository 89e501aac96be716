package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/gateway/compile"
	"github.com/sluice/sluice/limiter/queue"
)

// waitingPerSlot bounds an engine's queue. It is deep enough that a burst waits
// rather than fails, and a waiting call costs only its goroutine.
const waitingPerSlot = 128

// Catalog is the exposes on offer and the engine connections behind them.
// Nothing is located or opened until it is used.
type Catalog struct {
	entries []*Entry
	// port is true for FLUID's output port, whose one expose needs no naming.
	port bool
	// byID and byReference find entries by a name in lower case. The second
	// needs every binding, so it is made only when the first has no answer.
	byID        map[string][]*Entry
	byReference func() map[string][]*Entry

	engines  *drivers.Registry
	settings drivers.Settings
	// pseudonymKey is the root of each product's own key.
	pseudonymKey []byte

	mu          sync.Mutex
	connections map[string]*connection
}

// Entry is an expose in a catalog.
type Entry struct {
	*contracts.Expose
	// key names the expose in limits and in the ledger's totals.
	key          string
	catalog      *Catalog
	policyDigest func() string
	locate       func() (*Location, error)
	// layouts holds a *compile.Layout for each *contracts.View.
	layouts sync.Map
}

// Location is where an entry's rows are.
type Location struct {
	Engine *drivers.Engine
	Source *drivers.Source
	conn   *connection
}

type connection struct {
	name   string
	driver drivers.Driver
	queue  *queue.Queue
}

// NewPort makes the catalog of a FLUID output port.
func NewPort(expose *contracts.Expose, engines *drivers.Registry, settings drivers.Settings, pseudonymKey []byte) *Catalog {
	c := NewCatalog([]*contracts.Expose{expose}, engines, settings, pseudonymKey)
	c.port = true
	return c
}

// NewCatalog makes a catalog in which a call names the exposes that it reads.
func NewCatalog(exposes []*contracts.Expose, engines *drivers.Registry, settings drivers.Settings, pseudonymKey []byte) *Catalog {
	c := &Catalog{engines: engines, settings: settings, pseudonymKey: pseudonymKey, connections: map[string]*connection{}}
	for _, expose := range exposes {
		c.entries = append(c.entries, &Entry{
			Expose:       expose,
			key:          expose.Product.ID + "/" + expose.ID,
			catalog:      c,
			policyDigest: sync.OnceValue(expose.Rules.Digest),
			locate:       sync.OnceValues(func() (*Location, error) { return c.locate(expose) }),
		})
	}
	c.byID = c.index(func(e *Entry) []string { return []string{e.ID, e.Product.ID + "." + e.ID} })
	c.byReference = sync.OnceValue(func() map[string][]*Entry { return c.index((*Entry).references) })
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
	return c.byID[strings.ToLower(name)]
}

func (c *Catalog) withReference(name string) []*Entry {
	return c.byReference()[unquoted.Replace(strings.ToLower(name))]
}

// Entries returns the exposes in the order they were given.
func (c *Catalog) Entries() []*Entry { return c.entries }

// Port returns the expose of an output port, and nothing for any other catalog.
// Its policy guards every call, also one that was too faulty to name an expose.
func (c *Catalog) Port() []*Entry {
	if !c.port {
		return nil
	}
	return c.entries
}

// offers reports whether some expose's rules leave a tool on.
func (c *Catalog) offers(tool string) bool {
	return slices.ContainsFunc(c.entries, func(e *Entry) bool {
		return e.Rules.Decide(tool, &contracts.Caller{}) != contracts.ToolNotAllowed
	})
}

func (c *Catalog) locate(expose *contracts.Expose) (*Location, error) {
	engine, source, err := c.engines.Locate(expose, c.settings)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	conn := c.connections[source.Connection]
	if conn == nil {
		driver, err := engine.Open(*source, c.settings)
		if err != nil {
			return nil, err
		}
		slots := c.settings.Concurrency
		conn = &connection{name: source.Connection, driver: driver, queue: queue.New(slots, slots*waitingPerSlot)}
		c.connections[source.Connection] = conn
	}
	return &Location{Engine: engine, Source: source, conn: conn}, nil
}

// Close closes every connection that was opened.
func (c *Catalog) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, conn := range c.connections {
		errs = append(errs, conn.driver.Close())
	}
	return errors.Join(errs...)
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
	layout, err := compile.NewLayout(e.Expose, view, table, at.Engine.Dialect, e.catalog.pseudonymKey)
	if err != nil {
		return nil, err
	}
	e.layouts.Store(view, layout)
	return layout, nil
}
