// Package usage says who spent what. It defines the numbers, and works them out
// from the ledger's lines; package clickhouse gives the same from its views.
package usage

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Dimension is something to group calls by: a constant below, or "claim:NAME".
type Dimension string

// The dimensions. An hour or a day is in UTC.
const (
	Model   Dimension = "model"
	Tenant  Dimension = "tenant"
	Subject Dimension = "subject"
	Product Dimension = "product"
	Expose  Dimension = "expose"
	Tool    Dimension = "tool"
	UseCase Dimension = "use_case"
	Hour    Dimension = "hour"
	Day     Dimension = "day"
)

var named = []Dimension{Model, Tenant, Subject, Product, Expose, Tool, UseCase, Hour, Day}

// Claim returns the name of the claim that the dimension is, if it is one.
func (d Dimension) Claim() (name string, ok bool) { return strings.CutPrefix(string(d), "claim:") }

// ParseDimensions drops repeats. An expose's id is unique only within its
// product, so grouping by expose groups by product too.
func ParseDimensions(names []string) ([]Dimension, error) {
	by := []Dimension{}
	for _, name := range names {
		d := Dimension(name)
		if claim, ok := d.Claim(); !ok || claim == "" {
			plain := strings.NewReplacer("_", "", "-", "", " ", "").Replace
			i := slices.IndexFunc(named, func(known Dimension) bool { return strings.EqualFold(plain(string(known)), plain(name)) })
			if i < 0 {
				return nil, fmt.Errorf("calls cannot be grouped by %q: choose from %s, or claim:NAME", name, named)
			}
			d = named[i]
		}
		if !slices.Contains(by, d) {
			by = append(by, d)
		}
	}
	if i := slices.Index(by, Expose); i >= 0 && !slices.Contains(by, Product) {
		by = slices.Insert(by, i, Product)
	}
	return by, nil
}

// Query asks for the calls recorded from Since on and before Until. Either may be zero.
type Query struct {
	// By comes from ParseDimensions.
	By           []Dimension
	Since, Until time.Time
}

// Bounds returns the range in whole microseconds, as records have them, and within Beginning and End.
func (q Query) Bounds() (since, until time.Time) {
	bound := func(t time.Time) time.Time {
		switch {
		case t.Before(Beginning):
			return Beginning
		case t.After(End):
			return End
		}
		return t.Add(time.Microsecond - 1).Truncate(time.Microsecond).UTC()
	}
	if q.Until.IsZero() {
		return bound(q.Since), End
	}
	return bound(q.Since), bound(q.Until)
}
