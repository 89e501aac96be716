// Package elastic sends records to the bulk API of Elasticsearch.
package elastic

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/forwarder/intake"
)

// dataErrors are those that blame a document. A closed index or a bad name is a 400 too.
var dataErrors = []string{"document_parsing_exception", "mapper_parsing_exception", "illegal_argument_exception"}

// Sink is a forwarder.Receiver.
type Sink struct {
	*intake.Endpoint
	quotedIndex []byte
}

// New writes to an index or a data stream, sluice-audit if index is empty.
func New(cfg intake.Config, apiKey, index string) (*Sink, error) {
	if apiKey != "" {
		cfg.Authorization = "ApiKey " + apiKey
	}
	endpoint, err := intake.New(cfg, intake.API{
		Header: map[string]string{"Content-Type": "application/x-ndjson"}, Records: 1000, Bytes: 2 << 20, MaxBody: 10 << 20,
	})
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(endpoint.URL.Path, "/_bulk") {
		endpoint.URL = endpoint.URL.JoinPath("_bulk")
	}
	if endpoint.Format == nil {
		endpoint.Format = document
	}
	quoted, err := jsontext.AppendQuote(nil, cmp.Or(index, "sluice-audit"))
	return &Sink{endpoint, quoted}, err
}

// document keeps the record as text. As an object, the keys that callers choose
// would each become a field, until the index refused documents.
func document(e *forwarder.Entry) []byte {
	type event struct {
		ID     string `json:"id"`
		Action string `json:"action"`
	}
	out, _ := json.Marshal(struct { // an entry is valid UTF-8, so it cannot fail
		Message string            `json:"message"`
		Event   event             `json:"event"`
		Call    forwarder.Summary `json:"sluice,omitzero"`
	}{string(e.Line), event{e.ID(), string(e.Event)}, e.Summary()})
	return out
}

type item struct {
	Create struct {
		Status int `json:"status"`
		Error  struct {
			Type string `json:"type"`
		} `json:"error"`
	} `json:"create"`
}

// Send implements forwarder.Receiver.
func (s *Sink) Send(ctx context.Context, entries []*forwarder.Entry) error {
	var body []byte
	for _, e := range entries {
		body = fmt.Appendf(body, `{"create":{"_index":%s,"_id":"%s"}}`+"\n"+`{"@timestamp":"%s",%s`+"\n", s.quotedIndex, e.ID(), e.Timestamp, s.Document(e)[1:])
	}
	if err := s.Fits(len(entries), body); err != nil {
		return err
	}
	reply, err := s.Post(ctx, body, nil)
	if err != nil && reply.Status != http.StatusBadRequest {
		return err
	}
	var answer struct {
		Items []item `json:"items"`
	}
	if err != nil || json.Unmarshal(reply.Body, &answer) != nil || len(answer.Items) != len(entries) {
		return fmt.Errorf("HTTP %d came without an outcome for each document: %w", reply.Status, forwarder.ErrBadSetup)
	}
	outcomes := make(forwarder.Partial, len(entries))
	for i, item := range answer.Items {
		outcomes[i] = item.outcome()
	}
	return outcomes
}

func (i item) outcome() error {
	status, kind := i.Create.Status, i.Create.Error.Type
	switch {
	case status == http.StatusConflict:
		return nil // an earlier attempt stored it
	case status != http.StatusBadRequest:
		return intake.Classify(status)
	case slices.Contains(dataErrors, kind):
		return fmt.Errorf("%w: %s", forwarder.ErrBadData, kind)
	}
	return fmt.Errorf("the index takes no documents, perhaps being closed or strict: %w", forwarder.ErrBadSetup)
}
