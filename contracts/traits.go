package contracts

// HasReaders reports whether the contract limits an expose to certain principals.
func (e *Expose) HasReaders() bool { return e.readers != nil }

// HasMCP reports whether an expose has an mcp block with something in it.
func (e *Expose) HasMCP() bool { return len(e.node.Get("mcp").Fields()) > 0 }

// HasPrincipal reports whether a caller has proved any principal.
func (c *Caller) HasPrincipal() bool { return len(c.principals) > 0 }
