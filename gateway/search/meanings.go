package search

import (
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/contracts"
)

const (
	// maxPassage is in bytes, and within what small models take.
	maxPassage = 1500
	// The pauses between attempts to embed a catalog.
	firstRetry, lastRetry = time.Second, 5 * time.Minute
)

// meanings holds a vector for each expose of an index, as they arrive.
type meanings struct {
	embedder *Embedder
	vectors  []atomic.Pointer[vector]
	// settled is closed after the first attempt, or when that has taken too long.
	// Searches wait for it, so that the first of a small catalog is as good as the next.
	settled chan struct{}
	settle  func()
}

func newMeanings(embedder *Embedder, exposes int) *meanings {
	m := &meanings{embedder: embedder, vectors: make([]atomic.Pointer[vector], exposes), settled: make(chan struct{})}
	m.settle = sync.OnceFunc(func() { close(m.settled) })
	return m
}

type digest [sha256.Size]byte

// passage is the text whose vector the exposes at some places wait for.
type passage struct {
	text   string
	places []int
}

// passageOf uses a stranger's view, so one vector serves every reader, and no restricted name leaves the gateway.
func passageOf(e *contracts.Expose) string {
	o := e.View(&stranger).Topics()
	spaced := func(name string) string { return strings.ReplaceAll(name, "_", " ") }
	var names []string
	for _, part := range o.Parts {
		names = append(names, spaced(part.Name))
	}
	lines := []string{
		spaced(o.Expose.Name), o.Expose.Title, o.Expose.Description, strings.Join(o.Expose.Tags, ", "),
		o.Product.Title, o.Domain, strings.Join(names, ", "), o.Product.Description,
	}
	text := strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
	return strings.ToValidUTF8(text[:min(len(text), maxPassage)], "")
}

// fill goes on until every expose has its vector, or ctx ends.
func (m *meanings) fill(ctx context.Context, exposes []*contracts.Expose) {
	defer time.AfterFunc(queryTimeout, m.settle).Stop()
	defer m.settle()
	e := m.embedder
	e.filling.Lock()
	defer e.filling.Unlock()
	wanted := map[digest]*passage{}
	var missing []*passage
	for place, expose := range exposes {
		if ctx.Err() != nil {
			return
		}
		text := passageOf(expose)
		key := digest(sha256.Sum256([]byte(text)))
		if wanted[key] == nil {
			if wanted[key] = (&passage{text: text}); e.known[key] == nil {
				missing = append(missing, wanted[key])
			}
		}
		wanted[key].places = append(wanted[key].places, place)
		m.vectors[place].Store(new(e.known[key]))
	}
	if ctx.Err() != nil {
		return // a catalog that has been replaced must not forget its successor's vectors
	}
	maps.DeleteFunc(e.known, func(key digest, _ vector) bool { return wanted[key] == nil })

	for wait := firstRetry; ; wait = min(2*wait, lastRetry) {
		var err error
		if missing, err = m.fetch(ctx, missing); err == nil || ctx.Err() != nil {
			return
		}
		m.settle()
		e.log.Warn("find_data ranks some exposes by words alone: the embeddings endpoint failed", "waiting", len(missing), "retry_in", wait, "error", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// fetch returns the passages that it got no vector for. A batch that is rejected does not hold up the rest.
func (m *meanings) fetch(ctx context.Context, passages []*passage) (missing []*passage, failure error) {
	for len(passages) > 0 {
		batch := passages[:min(len(passages), batchSize)]
		texts := make([]string, len(batch))
		for i, p := range batch {
			texts[i] = p.text
		}
		vectors, err := m.embedder.embed(ctx, texts, batchTimeout)
		if errors.Is(err, errRejected) {
			missing, failure = append(missing, batch...), err
		} else if err != nil {
			return append(missing, passages...), err
		}
		for i, v := range vectors {
			m.embedder.known[sha256.Sum256([]byte(texts[i]))] = v
			for _, place := range batch[i].places {
				m.vectors[place].Store(&v)
			}
		}
		passages = passages[len(batch):]
	}
	return missing, failure
}

// score is each item's similarity to the text, or zero where that is not known.
func (m *meanings) score(ctx context.Context, text string, items []Item) []float64 {
	asked := m.embedder.query(ctx, text)
	if asked == nil {
		return nil
	}
	select {
	case <-m.settled:
	case <-ctx.Done():
	}
	scores := make([]float64, len(items))
	for i, item := range items {
		if v := m.vectors[item.Place].Load(); v != nil && len(*v) == len(asked) {
			scores[i] = dot(asked, *v)
		}
	}
	return scores
}
