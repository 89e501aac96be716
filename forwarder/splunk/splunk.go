// Package splunk sends records to Splunk's HTTP Event Collector.
package splunk

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/forwarder/intake"
)

// dataCodes are the collector's codes that blame an event. It also answers 400
// for a wrong index or token.
var dataCodes = []int{5, 6, 12, 13, 15}

// Sink is a forwarder.Receiver.
type Sink struct {
	*intake.Endpoint
	// common is the members that every event has.
	common []byte
}

// New sends to the token's default index if index is empty.
func New(cfg intake.Config, token, index string) (*Sink, error) {
	cfg.Authorization = "Splunk " + token
	endpoint, err := intake.New(cfg, intake.API{Path: "/services/collector/event", Records: 1000, Bytes: 512 << 10, MaxBody: 1_000_000})
	s := &Sink{endpoint, []byte(`"source":"sluice","sourcetype":"sluice:audit"`)}
	if index != "" && err == nil {
		s.common, err = jsontext.AppendQuote(append(s.common, `,"index":`...), index)
	}
	return s, err
}

// Send implements forwarder.Receiver.
func (s *Sink) Send(ctx context.Context, entries []*forwarder.Entry) error {
	var body []byte
	for _, e := range entries {
		body = fmt.Appendf(body, `{"time":%d.%03d,%s,"fields":{"record_id":"%s"},"event":%s}`+"\n",
			e.At.Unix(), e.At.Nanosecond()/1e6, s.common, e.ID(), s.Document(e))
	}
	if err := s.Fits(len(entries), body); err != nil {
		return err
	}
	reply, err := s.Post(ctx, body, nil)
	if err != nil && reply.Status != http.StatusBadRequest {
		return err
	}
	var answer struct {
		Code     *int `json:"code"`
		FirstBad *int `json:"invalid-event-number"`
	}
	switch {
	case json.Unmarshal(reply.Body, &answer) != nil || answer.Code == nil:
		return fmt.Errorf("HTTP %d came from something other than an event collector: %w", reply.Status, forwarder.ErrBadSetup)
	case err == nil:
		return nil
	case !slices.Contains(dataCodes, *answer.Code):
		return fmt.Errorf("the collector answered with code %d: %w", *answer.Code, forwarder.ErrBadSetup)
	}
	err = fmt.Errorf("%w, with code %d", err, *answer.Code)
	if bad := answer.FirstBad; bad != nil && 0 <= *bad && *bad < len(entries) {
		return append(make(forwarder.Partial, *bad), err) // those before it are kept
	}
	return err
}
