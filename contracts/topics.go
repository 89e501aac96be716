package contracts

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice/sluice/contracts/internal/document"
)

// Topics are the names and prose by which an expose can be found. Like a
// Description, they hold nothing that is hidden from their View.
type Topics struct {
	Domain string
	// The Name of each is its id.
	Product, Expose Topic
	// Parts are the declared columns, then the metrics, measures and dimensions.
	Parts []Part
}

// Topic is something that a contract names and describes.
type Topic struct {
	Name, Title, Description string
	Tags                     []string
}

// Part is a Topic within an expose.
type Part struct {
	Kind PartKind
	Topic
}

// PartKind says what a Part is.
type PartKind string

// The kinds of part.
const (
	ColumnPart    PartKind = "column"
	MetricPart    PartKind = "metric"
	MeasurePart   PartKind = "measure"
	DimensionPart PartKind = "dimension"
)

// Heading returns the expose's title and description, each unless it names a hidden column.
func (v *View) Heading() (title, description string) {
	expose := v.shown().expose
	return expose.Get("title").Scalar(), expose.Get("description").Scalar()
}

// Topics are made anew each time, so that indexing a whole catalog keeps no copy of it.
func (v *View) Topics() Topics {
	shown := v.show()
	t := Topics{
		Domain:  shown.contract.Get("domain").Scalar(),
		Product: topicOf(shown.contract, v.expose.Product.ID, "name"),
		Expose:  topicOf(shown.expose, v.expose.ID, "title"),
	}
	t.Product.Tags = append(t.Product.Tags, shown.contract.Get("metadata", "tags").Scalars()...)
	semantics := shown.expose.Get("semantics")
	t.Expose.Description = cmp.Or(t.Expose.Description, semantics.Get("description").Scalar())
	add := func(kind PartKind, list *document.Node, titleKey string) {
		for _, item := range list.Items() {
			if name := nameOf(item); name != "" {
				t.Parts = append(t.Parts, Part{kind, topicOf(item, name, titleKey)})
			}
		}
	}
	add(ColumnPart, shown.expose.Get("contract", "schema"), "businessName")
	add(MetricPart, semantics.Get("metrics"), "label")
	add(MeasurePart, semantics.Get("measures"), "label")
	add(DimensionPart, semantics.Get("dimensions"), "label")
	return t
}

func topicOf(n *document.Node, name, titleKey string) Topic {
	description := n.Get("description")
	t := Topic{
		Name:        name,
		Title:       n.Get(titleKey).Scalar(),
		Description: cmp.Or(description.Scalar(), description.Get("purpose").Scalar()),
		Tags:        slices.Concat(n.Get("tags").Scalars(), n.Get("semanticType").Scalars()),
	}
	if definition := n.Get("businessDefinition").Scalar(); definition != "" {
		t.Description += " " + definition
	}
	return t
}

// Views returns those that callers have had so far, in no order.
func (e *Expose) Views() []*View {
	e.views.mu.RLock()
	defer e.views.mu.RUnlock()
	return slices.Collect(maps.Values(e.views.views))
}

// HasOneView reports whether every caller sees the expose alike.
func (e *Expose) HasOneView() bool { return len(e.restricted) == 0 }
