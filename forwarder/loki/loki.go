// Package loki pushes records to Grafana Loki.
package loki

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/forwarder/intake"
)

// maxAge is within the hour that Loki lets an entry lie behind its stream's newest.
const maxAge = 50 * time.Minute

// Sink is a forwarder.Receiver.
type Sink struct{ *intake.Endpoint }

// New names no tenant if tenant is empty.
func New(cfg intake.Config, tenant string) (Sink, error) {
	endpoint, err := intake.New(cfg, intake.API{
		Path: "/loki/api/v1/push", Header: map[string]string{"X-Scope-OrgID": tenant}, Records: 1000, Bytes: 1 << 20, MaxBody: 3 << 20,
	})
	return Sink{endpoint}, err
}

// labels are few, since each combination is a stream of its own.
type labels struct {
	Service  string `json:"service_name"`
	Event    string `json:"event"`
	Decision string `json:"decision,omitempty"`
}

type stream struct {
	Labels labels      `json:"stream"`
	Values [][2]string `json:"values"`
}

// Send implements forwarder.Receiver.
func (s Sink) Send(ctx context.Context, entries []*forwarder.Entry) error {
	var push struct {
		Streams []*stream `json:"streams"`
	}
	streams, now := map[labels]*stream{}, time.Now()
	for _, e := range entries {
		key := labels{"sluice", string(e.Event), string(e.Call().Decision)}
		if streams[key] == nil {
			streams[key] = &stream{Labels: key}
			push.Streams = append(push.Streams, streams[key])
		}
		at := strconv.FormatInt(intake.Stamp(e, maxAge, now).UnixNano(), 10)
		streams[key].Values = append(streams[key].Values, [2]string{at, string(s.Document(e))})
	}
	body, err := json.Marshal(push)
	if err = errors.Join(err, s.Fits(len(entries), body)); err == nil {
		_, err = s.Post(ctx, body, nil)
	}
	return err
}
