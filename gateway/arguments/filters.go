package arguments

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/gateway/compile"
)

// maxFilterValues bounds the values in all of a call's filters.
const maxFilterValues = 5000

// Filters are in the order they were written.
type Filters []Filter

// Filter is what one key must meet. A number in it keeps every digit.
type Filter struct {
	compile.Filter
	// written is the JSON that the conditions came as, made compact.
	written jsontext.Value
}

func (*Filters) schema() string { return `"type":"object","properties":{},"additionalProperties":true` }
func (f *Filters) given() bool  { return len(*f) > 0 }

func (f *Filters) decode(object jsontext.Value) error {
	var reader conditionReader
	return eachMember(unwrap(object), func(key string, value jsontext.Value) error {
		conditions, err := reader.read(value, false)
		if err != nil {
			return fmt.Errorf("has a test of %q that %w", key, err)
		}
		written := value.Clone()
		if kind := value.Kind(); kind == '{' || kind == '[' {
			_ = written.Compact() // it is valid
		}
		*f = append(*f, Filter{compile.Filter{Key: key, Conditions: conditions}, written})
		return nil
	})
}

// operators has, beside each name that the schema gives, those that models write for it.
var operators = map[string]compile.Operator{
	"gt": compile.Above, "gte": compile.AtLeast, "lt": compile.Below, "lte": compile.AtMost,
	"eq": compile.In, "in": compile.In,
	"not": compile.Not, "ne": compile.Not, "neq": compile.Not, "not_in": compile.Not,
}

// conditionReader counts the values that it has read. Its errors do not quote
// even an unknown operator, which may be a value out of place.
type conditionReader struct{ values int }

func (r *conditionReader) read(value jsontext.Value, negated bool) ([]compile.Condition, error) {
	if value.Kind() != '{' {
		c, err := r.oneOf(value)
		return []compile.Condition{c}, err
	}
	var conditions []compile.Condition
	err := eachMember(value, func(name string, operand jsontext.Value) (err error) {
		c := compile.Condition{Operator: operators[name]}
		switch c.Operator {
		case "":
			return errors.New("has an unknown operator: use gt, gte, lt, lte, in or not")
		case compile.In:
			c, err = r.oneOf(operand)
		case compile.Not:
			if negated {
				return errors.New("negates a negation: leave both out")
			}
			c.Negated, err = r.read(operand, true)
		default:
			err = r.add(&c, operand)
		}
		conditions = append(conditions, c)
		return err
	})
	if err == nil && len(conditions) == 0 {
		err = errors.New("is an empty object: give an operator, or leave the key out")
	}
	return conditions, err
}

// oneOf reads a value or null, or a list of them.
func (r *conditionReader) oneOf(value jsontext.Value) (compile.Condition, error) {
	c := compile.Condition{Operator: compile.In}
	items := itemsOf(value)
	if len(items) == 0 {
		return c, errors.New("is an empty list: give a value, or leave the key out")
	}
	for _, item := range items {
		if item.Kind() == 'n' {
			c.Null = true
		} else if err := r.add(&c, item); err != nil {
			return c, err
		}
	}
	return c, nil
}

// itemsOf takes any other value as a list of one.
func itemsOf(value jsontext.Value) []jsontext.Value {
	if value.Kind() != '[' {
		return []jsontext.Value{value}
	}
	var items []jsontext.Value
	_ = jsonv2.Unmarshal(value, &items) // the enclosing object was validated
	return items
}

func (r *conditionReader) add(c *compile.Condition, value jsontext.Value) error {
	content := text(value)
	switch value.Kind() {
	case '"', 't', 'f':
	case '0':
		// Some clients write every number as a float, and 5.0 is no integer to an engine.
		if whole, fraction, _ := strings.Cut(content, "."); strings.Trim(fraction, "0") == "" {
			content = whole
		}
	default:
		return errors.New("has null, a list or an object where one string, number or boolean belongs")
	}
	if len(content) > maxValue || strings.Contains(content, "\x00") {
		return fmt.Errorf("has a value that is longer than %d bytes or holds a NUL character", maxValue)
	}
	if r.values++; r.values > maxFilterValues {
		return fmt.Errorf("takes the filters past %d values: use a range, or several calls", maxFilterValues)
	}
	c.Values = append(c.Values, content)
	return nil
}

func (f *Filters) appendJSON(dst []byte, shapeOnly bool) []byte {
	dst = append(dst, '{')
	for i, filter := range *f {
		key := recordedName(filter.Key, shapeOnly)
		if key != filter.Key {
			key += strconv.Itoa(i + 1) // an object's keys must differ
		}
		if dst = appendKey(dst, i, key); shapeOnly {
			dst = appendShape(dst, filter.written)
		} else {
			dst = append(dst, filter.written...)
		}
	}
	return append(dst, '}')
}

// appendShape keeps the operators, and writes each value's type. A list has each of its types once.
func appendShape(dst []byte, value jsontext.Value) []byte {
	switch value.Kind() {
	case '{':
		dst = append(dst, '{')
		written := 0
		_ = eachMember(value, func(name string, operand jsontext.Value) error { // it has been read once already
			dst = appendShape(appendKey(dst, written, name), operand)
			written++
			return nil
		})
		return append(dst, '}')
	case '[':
		var shapes [][]byte
		for _, item := range itemsOf(value) {
			if shape := appendShape(nil, item); !slices.ContainsFunc(shapes, func(s []byte) bool { return bytes.Equal(s, shape) }) {
				shapes = append(shapes, shape)
			}
		}
		return append(append(append(dst, '['), bytes.Join(shapes, []byte{','})...), ']')
	case '"':
		return append(dst, `"string"`...)
	case '0':
		return append(dst, `"number"`...)
	case 'n':
		return append(dst, `"null"`...)
	default:
		return append(dst, `"boolean"`...)
	}
}
