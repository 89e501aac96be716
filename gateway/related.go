package gateway

import (
	"slices"

	"github.com/sluice/sluice/contracts"
)

// Related returns the other exposes that have one of e's entities as a unique
// key, and that this caller may read with this tool.
func (c *Call) Related(e *Entry) []*Entry {
	catalog := c.Catalog()
	var places []int
	for _, entity := range e.Semantics.Entities {
		places = append(places, catalog.byEntity()[entity.Name]...)
	}
	slices.Sort(places)
	var related []*Entry
	for _, place := range slices.Compact(places) {
		if other := catalog.entries[place]; other != e && c.decision(other, c.tool.Name) == contracts.Allowed {
			related = append(related, other)
		}
	}
	return related
}

func (c *Catalog) indexEntities() map[string][]int {
	index := map[string][]int{}
	for place, e := range c.entries {
		for _, entity := range e.Semantics.Entities {
			if entity.Unique {
				index[entity.Name] = append(index[entity.Name], place)
			}
		}
	}
	return index
}

// Elsewhere reports whether two exposes are on different engine connections.
// A faulty binding is left for the pipeline to refuse.
func (e *Entry) Elsewhere(other *Entry) bool {
	here, err := e.Locate()
	there, otherErr := other.Locate()
	return err == nil && otherErr == nil && here.conn != there.conn
}
