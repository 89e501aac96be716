package search

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	batchSize    = 64
	batchTimeout = time.Minute
	// queryTimeout is the longest that the endpoint can delay a search.
	queryTimeout = 2 * time.Second
	// pause is how long searches do without an endpoint that has failed.
	pause         = 15 * time.Second
	keptQueries   = 1024
	maxDimensions = 8192
	maxReplyBytes = batchSize * maxDimensions * 40
)

// vector has length one.
type vector []float32

// Embedder turns text into vectors through an OpenAI-compatible endpoint.
type Embedder struct {
	url, model, key string
	client          *http.Client
	log             *slog.Logger

	queries     *lru.Cache[string, vector]
	pausedUntil atomic.Int64

	// filling is held by the one index that is being given its vectors, and guards known.
	filling sync.Mutex
	// known holds the vectors of the latest catalog's exposes.
	known map[digest]vector
}

// NewEmbedder contacts nothing. The address is the API's base, with or without /embeddings, and the key may be empty.
func NewEmbedder(address, model, key string, log *slog.Logger) (*Embedder, error) {
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Host == "" || endpoint.User != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("it must start with http:// or https://, name a host, and hold no user or password")
	}
	if !strings.HasSuffix(strings.TrimSuffix(endpoint.Path, "/"), "/embeddings") {
		endpoint = endpoint.JoinPath("embeddings")
	}
	queries, err := lru.New[string, vector](keptQueries)
	return &Embedder{
		url: endpoint.String(), model: model, key: key, log: log, queries: queries, known: map[digest]vector{},
		// The text goes only where the operator said.
		client: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, err
}

// query returns nil when the endpoint is of no help.
func (e *Embedder) query(ctx context.Context, text string) vector {
	if v, ok := e.queries.Get(text); ok || time.Now().UnixNano() < e.pausedUntil.Load() {
		return v
	}
	vectors, err := e.embed(ctx, []string{text}, queryTimeout)
	if err == nil {
		e.queries.Add(text, vectors[0])
		return vectors[0]
	}
	// One caller's words or haste must not cost the others their results.
	if ctx.Err() == nil && !errors.Is(err, errRejected) {
		e.pausedUntil.Store(time.Now().Add(pause).UnixNano())
		e.log.Warn("find_data ranks by words alone for a while: the embeddings endpoint failed", "error", err)
	}
	return nil
}

var (
	errRejected = errors.New("it rejects the text or the model")
	errBadReply = errors.New("its reply does not hold one vector for each text")
)

// embed returns errors that quote neither the address nor the reply, which may hold a key or a caller's words.
func (e *Embedder) embed(ctx context.Context, texts []string, timeout time.Duration) ([]vector, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := json.Marshal(struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}{e.model, texts}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if e.key != "" {
		request.Header.Set("Authorization", "Bearer "+e.key)
	}
	response, err := e.client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return readVectors(io.LimitReader(response.Body, maxReplyBytes), len(texts))
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return nil, fmt.Errorf("%w (status %d)", errRejected, response.StatusCode)
	default:
		return nil, fmt.Errorf("it answers with status %d", response.StatusCode)
	}
}

func readVectors(body io.Reader, count int) ([]vector, error) {
	var reply struct {
		Data []struct {
			Index     *int      `json:"index"`
			Embedding []float32 `json:"embedding"`
		} `json:"data"`
	}
	if json.UnmarshalRead(body, &reply) != nil || len(reply.Data) != count {
		return nil, errBadReply
	}
	vectors := make([]vector, count)
	for i, item := range reply.Data {
		if item.Index != nil {
			i = *item.Index
		}
		norm := math.Sqrt(dot(item.Embedding, item.Embedding))
		if i < 0 || i >= count || vectors[i] != nil || len(item.Embedding) > maxDimensions || !(norm > 0) {
			return nil, errBadReply
		}
		vectors[i] = make(vector, len(item.Embedding))
		for j, x := range item.Embedding {
			vectors[i][j] = x / float32(norm)
		}
	}
	return vectors, nil
}

// dot keeps four sums, so that the processor can work on them at once. a and b are of one length.
func dot(a, b vector) float64 {
	var s0, s1, s2, s3 float32
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	for i := range a {
		s0 += a[i] * b[i]
	}
	return float64(s0 + s1 + s2 + s3)
}
