package contracts

import (
	"slices"
	"strings"
	"unicode"

	"github.com/sluice/sluice/contracts/internal/document"
)

// censor removes whatever names a hidden column. It goes by words, because
// quality rules and prose have no fixed form; the price is that a description
// is lost when it uses such a name as an ordinary word.
type censor struct {
	view *View
	// names holds the words of each hidden column's name, by the first of them.
	names map[string][][]string
}

func (v *View) censor() censor {
	c := censor{view: v, names: map[string][][]string{}}
	for name := range v.expose.columns {
		if w := words(name); len(w) > 0 && v.Treatment(name) == Hidden {
			c.names[w[0]] = append(c.names[w[0]], w)
		}
	}
	return c
}

func words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func (c censor) inText(text string) bool {
	if len(c.names) == 0 {
		return false
	}
	all := words(text)
	for i, word := range all {
		for _, name := range c.names[word] {
			if len(all)-i >= len(name) && slices.Equal(all[i:i+len(name)], name) {
				return true
			}
		}
	}
	return false
}

// commonKeys are keys of the format that are likely column names too. As keys they give nothing away.
var commonKeys = strings.Fields("id name type description email owner team tags labels state domain rule severity message")

func (c censor) inKey(n *document.Node) bool {
	return !slices.Contains(commonKeys, n.Key) && c.inText(n.Key)
}

func (c censor) mentions(n *document.Node) bool {
	// A quality rule may select a column that is hidden by not being declared.
	if w := words(n.Text); n.Key == "selector" && len(w) == 1 && c.view.Treatment(n.Text) == Hidden {
		return true
	}
	return c.inKey(n) || c.inText(n.Scalar()) || slices.ContainsFunc(n.Children, c.mentions)
}

// scrub drops the fields, and the whole list items, that name a hidden column.
func (c censor) scrub(n *document.Node) *document.Node {
	switch {
	case n.Is(document.Map):
		return n.Rewrite(c.scrubField)
	case n.Is(document.List):
		return keepIf(n, func(item *document.Node) bool { return !c.mentions(item) })
	case c.inText(n.Scalar()):
		return nil
	}
	return n
}

// scrubField also drops x- keys, which hold anchors for any part of the contract.
func (c censor) scrubField(n *document.Node) *document.Node {
	if c.inKey(n) || strings.HasPrefix(n.Key, "x-") {
		return nil
	}
	return c.scrub(n)
}

// scrubRemarks scrubs a block of rules. The agent has to follow the rules themselves, so they reach it whatever they mention.
func (c censor) scrubRemarks(n *document.Node) *document.Node {
	return n.Rewrite(func(field *document.Node) *document.Node {
		if isRemark(field) {
			return c.scrubField(field)
		}
		return c.scrubRemarks(field)
	})
}

// scrubExcept scrubs a mapping, but for the keys without which it would be of no use.
func (c censor) scrubExcept(n *document.Node, essential string) *document.Node {
	keep := strings.Fields(essential)
	return n.Rewrite(func(field *document.Node) *document.Node {
		if field.IsScalar() && slices.Contains(keep, field.Key) {
			return field
		}
		return c.scrubField(field)
	})
}
