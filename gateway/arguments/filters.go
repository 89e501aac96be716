package arguments

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Filters are equality filters, in the order they were written.
type Filters []Filter

// Filter passes rows in which Key has the Value.
type Filter struct {
	Key string
	// Value is text for the engine to read. A number keeps every digit.
	Value string
	// kind is the JSON type that the value came as.
	kind string
}

func (*Filters) schema() string { return `"type":"object","properties":{},"additionalProperties":true` }
func (f *Filters) given() bool  { return len(*f) > 0 }

func (f *Filters) decode(object jsontext.Value) error {
	return eachMember(unwrap(object), func(key string, value jsontext.Value) error {
		filter := Filter{Key: key, Value: text(value)}
		switch value.Kind() {
		case '"':
			filter.kind = "string"
		case 't', 'f':
			filter.kind = "boolean"
		case '0':
			filter.kind = "number"
			// Some clients write every number as a float, and 5.0 is no integer to an engine.
			if whole, fraction, _ := strings.Cut(filter.Value, "."); strings.Trim(fraction, "0") == "" {
				filter.Value = whole
			}
		default:
			return fmt.Errorf("tests only for equality, so %q must have one string, number or boolean, not null, a list or an object", key)
		}
		if len(filter.Value) > maxValue || strings.Contains(filter.Value, "\x00") {
			return fmt.Errorf("has a value for %q that is longer than %d bytes or holds a NUL character", key, maxValue)
		}
		*f = append(*f, filter)
		return nil
	})
}

func (f *Filters) appendJSON(dst []byte, shapeOnly bool) []byte {
	dst = append(dst, '{')
	for i, filter := range *f {
		dst = appendKey(dst, i, filter.Key)
		switch {
		case shapeOnly:
			dst = appendString(dst, filter.kind)
		case filter.kind == "string":
			dst = appendString(dst, filter.Value)
		default:
			dst = append(dst, filter.Value...)
		}
	}
	return append(dst, '}')
}
