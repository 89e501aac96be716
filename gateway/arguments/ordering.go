package arguments

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/gateway/compile"
)

// Ordering is a list of names to sort by, each written "name", "name asc", "name desc" or "-name".
type Ordering []compile.Order

func (*Ordering) schema() string { return new(Names).schema() }
func (o *Ordering) given() bool  { return len(*o) > 0 }

func (o *Ordering) decode(value jsontext.Value) error {
	var entries Names
	if err := entries.decode(value); err != nil {
		return err
	}
	for _, entry := range entries {
		var order compile.Order
		space := strings.LastIndexByte(entry, ' ')
		if direction := strings.ToLower(entry[space+1:]); space > 0 && (direction == "asc" || direction == "desc") {
			order.Name, order.Descending = strings.TrimSpace(entry[:space]), direction == "desc"
		} else {
			order.Name, order.Descending = strings.CutPrefix(entry, "-")
		}
		*o = append(*o, order)
	}
	return nil
}

func (o *Ordering) appendJSON(dst []byte, shapeOnly bool) []byte {
	entries := make(Names, len(*o))
	for i, order := range *o {
		if entries[i] = order.Name + " asc"; order.Descending {
			entries[i] = order.Name + " desc"
		}
	}
	return entries.appendJSON(dst, shapeOnly)
}
