package search

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/contracts"
)

// Card is what a list shows of an expose.
type Card struct {
	Domain, ProductName, Title, Description string
}

// Part is a column, dimension, measure or metric.
type Part struct {
	Kind contracts.PartKind
	Name string
}

// document is one view of an expose, ready to be scored. It is immutable.
type document struct {
	Card
	// terms are sorted, and weights says how much each counts.
	terms   []term
	weights []float32
	length  float64
	parts   []indexedPart
}

type indexedPart struct {
	Part
	// terms are those of its name, and from named on, of its prose.
	terms []term
	named int
}

// How much a word counts, by what it is about. Prose counts for a share of that.
const (
	exposeWeight  = 3
	partWeight    = 1
	productWeight = 1
	proseShare    = 0.5
)

func newDocument(o contracts.Topics) *document {
	d := &document{Card: Card{o.Domain, o.Product.Title, o.Expose.Title, o.Expose.Description}, parts: make([]indexedPart, len(o.Parts))}
	weights := map[term]float32{}
	add := func(topic contracts.Topic, weight float32) (all []term, named int) {
		// A title mostly repeats the name, which is no reason to count it twice.
		names := distinct(terms(topic.Name + " " + topic.Title))
		prose := distinct(terms(topic.Description + " " + strings.Join(topic.Tags, " ")))
		for _, t := range names {
			weights[t] += weight
		}
		for _, t := range prose {
			weights[t] += weight * proseShare
		}
		return slices.Concat(names, prose), len(names)
	}
	add(o.Expose, exposeWeight)
	o.Product.Title += " " + o.Domain
	add(o.Product, productWeight)
	for i, part := range o.Parts {
		d.parts[i].Part = Part{part.Kind, part.Name}
		d.parts[i].terms, d.parts[i].named = add(part.Topic, partWeight)
	}
	d.terms = slices.AppendSeq(make([]term, 0, len(weights)), maps.Keys(weights))
	slices.Sort(d.terms)
	d.weights = make([]float32, len(d.terms))
	for i, t := range d.terms {
		d.weights[i] = weights[t]
		d.length += float64(weights[t])
	}
	return d
}

func distinct(all []term) []term {
	slices.Sort(all)
	return slices.Compact(all)
}

func (d *document) weight(t term) float32 {
	if i, found := slices.BinarySearch(d.terms, t); found {
		return d.weights[i]
	}
	return 0
}
