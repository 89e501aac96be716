package arguments

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const maxWords = 1000

// Words are a caller's own text, so the record keeps only their type.
type Words string

func (*Words) schema() string { return `"type":"string"` }
func (w *Words) given() bool  { return *w != "" }

func (w *Words) decode(value jsontext.Value) error {
	var list Names
	words := text(value)
	if value.Kind() == '[' && list.decode(value) == nil {
		words = strings.Join(list, " ")
	} else if value.Kind() != '"' && value.Kind() != '0' {
		return fmt.Errorf("must be a string of at most %d bytes", maxWords)
	}
	if len(words) > maxWords {
		return fmt.Errorf("must be a few words, in at most %d bytes", maxWords)
	}
	*w = Words(strings.TrimSpace(words))
	return nil
}

func (w *Words) appendJSON(dst []byte, shapeOnly bool) []byte {
	return (*Handle)(w).appendJSON(dst, shapeOnly)
}
