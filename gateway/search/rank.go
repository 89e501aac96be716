package search

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// Hit is an expose that a search found.
type Hit struct {
	Item
	// Parts are the few that match best.
	Parts []Part
}

const (
	// The two constants of BM25.
	saturation, lengthBias = 1.2, 0.75
	// fusionDamping is the constant of reciprocal rank fusion, and fusionDepth how much of each ranking is fused.
	fusionDamping, fusionDepth = 60, 50

	maxQueryTerms = 32
	maxParts      = 3
)

// Search returns the best of the items, best first. Nothing but the items and the words affects the result.
func (ix *Index) Search(ctx context.Context, text string, items []Item, limit int) []Hit {
	q := newQuery(text)
	scores := q.score(items)
	if ix.meanings != nil {
		scores = fuse(scores, ix.meanings.score(ctx, text, items))
	}
	var hits []Hit
	for _, i := range best(scores, limit) {
		hits = append(hits, Hit{items[i], q.bestParts(items[i].document)})
	}
	return hits
}

type query []queryTerm

type queryTerm struct {
	term
	// rarity is its inverse document frequency among the caller's documents.
	rarity float64
}

func newQuery(text string) (q query) {
	for _, t := range terms(text) {
		if len(q) < maxQueryTerms && !slices.Contains(q, queryTerm{term: t}) {
			q = append(q, queryTerm{term: t})
		}
	}
	return q
}

// score is BM25. It sets each term's rarity on the way.
func (q query) score(items []Item) []float64 {
	weights, found := make([]float32, len(items)*len(q)), make([]float64, len(q))
	var length float64
	for i, item := range items {
		length += item.length
		for j := range q {
			if weights[i*len(q)+j] = item.weight(q[j].term); weights[i*len(q)+j] > 0 {
				found[j]++
			}
		}
	}
	count := float64(len(items))
	for j := range q {
		q[j].rarity = math.Log1p((count - found[j] + 0.5) / (found[j] + 0.5))
	}
	scores := make([]float64, len(items))
	for i, item := range items {
		half := saturation * (1 - lengthBias + lengthBias*item.length*count/length)
		for j, weight := range weights[i*len(q) : (i+1)*len(q)] {
			if weight > 0 {
				scores[i] += q[j].rarity * float64(weight) / (float64(weight) + half)
			}
		}
	}
	return scores
}

// best returns the places of the highest scores above zero. Of equal ones, the earlier comes first.
func best(scores []float64, limit int) []int {
	top := make([]int, 0, limit+1)
	for i, score := range scores {
		if !(score > 0) || len(top) == limit && score <= scores[top[limit-1]] {
			continue
		}
		at, _ := slices.BinarySearchFunc(top, i, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
		top = slices.Insert(top, at, i)
		top = top[:min(len(top), limit)]
	}
	return top
}

// fuse goes by rank, since the two kinds of score have no common scale.
func fuse(byWords, byMeaning []float64) []float64 {
	fused := make([]float64, len(byWords))
	for _, scores := range [][]float64{byWords, byMeaning} {
		for rank, i := range best(scores, fusionDepth) {
			fused[i] += 1 / float64(fusionDamping+rank+1)
		}
	}
	return fused
}

// bestParts prefers a word in a name to one in prose, and a name with few other words.
func (q query) bestParts(d *document) []Part {
	scores := make([]float64, len(d.parts))
	for i, part := range d.parts {
		for _, t := range q {
			if at := slices.Index(part.terms, t.term); at >= part.named {
				scores[i] += t.rarity * proseShare
			} else if at >= 0 {
				scores[i] += t.rarity * (1 + 1/float64(part.named))
			}
		}
	}
	var parts []Part
	for _, i := range best(scores, fusionDepth) {
		// A dimension often has the name of its column, and a metric that of its measure.
		if part := d.parts[i].Part; len(parts) < maxParts && !slices.ContainsFunc(parts, func(p Part) bool { return p.Name == part.Name }) {
			parts = append(parts, part)
		}
	}
	return parts
}
