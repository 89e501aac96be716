// Package arguments reads a tool's arguments into typed fields. One list of
// fields yields the tool's schema, its decoding, the summary in the record and
// the arguments of a next_call.
//
// Models often send a number or a list as a string, or null for what they mean
// to leave out. Those are converted. Anything doubtful is an error, so that no
// filter is ever dropped.
package arguments

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers/value"
)

// The limits on arguments.
const (
	maxBytes = 1 << 20
	// MaxName is the length of the longest name, in bytes.
	MaxName  = 256
	maxItems = 256
	maxValue = 4096
)

// Set is a tool's arguments.
type Set interface {
	// Fields points at each argument, in the order of the schema.
	Fields() []Field
}

// SetPointer is a pointer to A that is a Set.
type SetPointer[A any] interface {
	*A
	Set
}

// Field is one argument.
type Field struct {
	Name        string
	Description string
	Value       Value
	Required    bool
}

// Value is the typed content of a Field.
type Value interface {
	// schema returns the members of the value's JSON Schema.
	schema() string
	// decode is never given null. Its error says what was expected, and quotes no value.
	decode(jsontext.Value) error
	given() bool
	// appendJSON writes types in place of a filter's values when shapeOnly is set.
	appendJSON(dst []byte, shapeOnly bool) []byte
}

// Fault is what is wrong with a call's arguments.
type Fault struct {
	// Name is the argument at fault, if one is.
	Name    string
	Message string
	Fix     string
}

// Schema returns the JSON Schema of a set, in the subset that every model's API accepts.
func Schema(set Set, unlisted []string) json.RawMessage {
	listed := slices.DeleteFunc(set.Fields(), func(f Field) bool { return slices.Contains(unlisted, f.Name) })
	return json.RawMessage("{" + objectSchema(listed) + "}")
}

func objectSchema(fields []Field) string {
	out := []byte(`"type":"object","properties":{`)
	var required Names
	for i, field := range fields {
		out = append(appendKey(out, i, field.Name), "{"+field.Value.schema()...)
		if field.Description != "" {
			out = value.AppendString(append(out, `,"description":`...), field.Description)
		}
		if out = append(out, '}'); field.Required {
			required = append(required, field.Name)
		}
	}
	if out = append(out, '}'); required != nil {
		out = required.appendJSON(append(out, `,"required":`...), false)
	}
	return string(out) + `,"additionalProperties":false`
}

// Encode returns the arguments that are set, in the form that Decode reads.
func Encode(set Set) json.RawMessage { return Summary(set, true) }

// Summary is Encode with each filter's type in place of its value, unless values are to be kept.
func Summary(set Set, keepValues bool) json.RawMessage {
	out, written := append(make([]byte, 0, 128), '{'), 0
	for _, field := range set.Fields() {
		if field.Value.given() {
			out = field.Value.appendJSON(appendKey(out, written, field.Name), !keepValues)
			written++
		}
	}
	return append(out, '}')
}

// Decode fills a set from a call's arguments.
func Decode(raw json.RawMessage, set Set) *Fault {
	const followSchema = "Send one JSON object that follows the tool's input schema."
	if len(raw) > maxBytes {
		return &Fault{Message: fmt.Sprintf("The arguments are larger than %d bytes.", maxBytes), Fix: followSchema}
	}
	value := unwrap(bytes.TrimSpace(raw))
	if len(value) == 0 || absent(value) {
		return missingField(set.Fields(), "")
	}
	fault, err := decodeFields(set.Fields(), "", value)
	if err != nil {
		return &Fault{Message: "The arguments " + err.Error() + ".", Fix: followSchema}
	}
	return fault
}

// decodeFields reads on past a fault, and returns the first. within leads to a nested object, and ends in a dot.
func decodeFields(fields []Field, within string, object jsontext.Value) (fault *Fault, err error) {
	err = eachMember(object, func(name string, member jsontext.Value) error {
		if found := decodeField(fields, within, name, member); fault == nil {
			fault = found
		}
		return nil
	})
	if fault == nil {
		fault = missingField(fields, within)
	}
	return fault, err
}

func missingField(fields []Field, within string) *Fault {
	for _, field := range fields {
		if field.Required && !field.Value.given() {
			name := within + field.Name
			return &Fault{Name: name, Message: fmt.Sprintf("The argument %q is required.", name), Fix: strings.TrimSpace("Add it and call again. " + field.Description)}
		}
	}
	return nil
}

func decodeField(fields []Field, within, name string, value jsontext.Value) *Fault {
	i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == name })
	switch {
	case absent(value):
		return nil
	case i < 0:
		return unknownField(fields, within, name)
	}
	err := fields[i].Value.decode(value)
	if nested, ok := errors.AsType[nestedError](err); ok {
		return nested.Fault
	} else if err != nil {
		return &Fault{Name: within + name, Message: fmt.Sprintf("The argument %q %s.", within+name, err), Fix: "Correct it and call again."}
	}
	return nil
}

func unknownField(fields []Field, within, name string) *Fault {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	fix := "Use only these arguments: " + strings.Join(names, ", ") + "."
	if near := contracts.Nearest(name, names); near != "" {
		fix = fmt.Sprintf("Write %q instead. %s", near, fix)
	}
	return &Fault{Name: within + name, Message: fmt.Sprintf("This tool has no argument %q.", within+name), Fix: fix}
}

func absent(value jsontext.Value) bool {
	return string(value) == "null" || string(value) == `""`
}

// unwrap returns the array or object that a string holds, or else the value itself.
func unwrap(value jsontext.Value) jsontext.Value {
	if value.Kind() != '"' {
		return value
	}
	text, err := jsontext.AppendUnquote(nil, value)
	inner := jsontext.Value(bytes.TrimSpace(text))
	if err == nil && (inner.Kind() == '{' || inner.Kind() == '[') {
		return inner
	}
	return value
}

var errNotObject = errors.New("must be a JSON object in which no key is repeated")

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func eachMember(object jsontext.Value, visit func(name string, value jsontext.Value) error) error {
	if object.Kind() != '{' || !object.IsValid() {
		return errNotObject
	}
	// The object is valid, so reading it cannot fail.
	decoder := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true))
	_, _ = decoder.ReadToken()
	for count := 0; decoder.PeekKind() == '"'; count++ {
		key, _ := decoder.ReadToken()
		name := key.String()
		if count == maxItems || len(name) > MaxName {
			return fmt.Errorf("may have at most %d keys, each of at most %d bytes", maxItems, MaxName)
		}
		value, _ := decoder.ReadValue()
		if err := visit(name, value); err != nil {
			return err
		}
	}
	return nil
}

// appendKey starts the ith member of an object.
func appendKey(dst []byte, i int, name string) []byte {
	if i > 0 {
		dst = append(dst, ',')
	}
	return append(value.AppendString(dst, name), ':')
}
