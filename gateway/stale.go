package gateway

import "time"

// Staleness is an expose whose data is older than its contract promises.
type Staleness struct {
	Expose    string `json:"expose"`
	UpdatedAt string `json:"updated_at"`
	Promised  string `json:"promised"`
}

// Stale lists those of the grant's exposes that are stale, as far as their engine can tell.
func (g *Grant) Stale(now time.Time) []Staleness {
	var stale []Staleness
	for i, relation := range g.Relations {
		e, modified := g.call.plan.Exposes[i], relation.Table.Modified
		if e.freshness.MaxAge > 0 && !modified.IsZero() && now.Sub(modified) > e.freshness.MaxAge {
			stale = append(stale, Staleness{g.call.Name(e), modified.UTC().Format(time.RFC3339), e.freshness.Written})
		}
	}
	return stale
}
