package contracts

// HasReaders reports whether the contract limits an expose to certain principals.
func (e *Expose) HasReaders() bool { return e.readers != nil }

// HasMCP reports whether an expose has an mcp block with something in it.
func (e *Expose) HasMCP() bool { return len(e.node.Get("mcp").Fields()) > 0 }

// HasPrincipal reports whether a caller has proved any principal.
func (c *Caller) HasPrincipal() bool { return len(c.principals) > 0 }

// HasPseudonyms reports whether any caller could be shown a pseudonym.
func (e *Expose) HasPseudonyms() bool {
	for _, c := range e.columns {
		if c.base == Pseudonym {
			return true
		}
	}
	return false
}

// Variables returns the names in the text's {{ env.NAME }} placeholders.
func Variables(text string) (names []string) {
	for _, match := range envPlaceholder.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}
