package gateway

import (
	"slices"

	"github.com/sluice/sluice/contracts"
)

// Related returns the other exposes that have one of e's entities as a unique
// key, and that this caller may read with this tool.
func (c *Call) Related(e *Entry) []*Entry {
	shared := func(key contracts.Entity) bool {
		return key.Unique && slices.ContainsFunc(e.Semantics.Entities, func(own contracts.Entity) bool { return own.Name == key.Name })
	}
	var related []*Entry
	for _, other := range c.Catalog().entries {
		if other != e && slices.ContainsFunc(other.Semantics.Entities, shared) && c.decision(other, c.tool.Name) == contracts.Allowed {
			related = append(related, other)
		}
	}
	return related
}

// Elsewhere reports whether two exposes are on different engine connections.
// A faulty binding is left for the pipeline to refuse.
func (e *Entry) Elsewhere(other *Entry) bool {
	here, err := e.Locate()
	there, otherErr := other.Locate()
	return err == nil && otherErr == nil && here.conn != there.conn
}
