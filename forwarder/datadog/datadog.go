// Package datadog sends records to Datadog's log intake.
package datadog

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/gzip"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/forwarder/intake"
)

// maxAge is within the 18 hours past which the intake accepts a log and drops it.
const maxAge = 17 * time.Hour

// Sink is a forwarder.Receiver.
type Sink struct{ *intake.Endpoint }

// New connects to nothing.
func New(cfg intake.Config, apiKey string) (Sink, error) {
	endpoint, err := intake.New(cfg, intake.API{
		Path: "/api/v2/logs", Header: map[string]string{"DD-API-KEY": apiKey, "Content-Encoding": "gzip"},
		Records: 1000, Bytes: 2 << 20, MaxBody: 5_000_000,
	})
	return Sink{endpoint}, err
}

type log struct {
	Source    string `json:"ddsource"`
	Service   string `json:"service"`
	Timestamp int64  `json:"timestamp"`
	RecordID  string `json:"record_id"`
	Message   string `json:"message"`
}

// Send implements forwarder.Receiver.
func (s Sink) Send(ctx context.Context, entries []*forwarder.Entry) error {
	logs, now := make([]log, len(entries)), time.Now()
	for i, e := range entries {
		logs[i] = log{"sluice", "sluice", intake.Stamp(e, maxAge, now).UnixMilli(), e.ID(), string(s.Document(e))}
	}
	plain, err := json.Marshal(logs)
	if err = errors.Join(err, s.Fits(len(entries), plain)); err != nil {
		return err
	}
	var body bytes.Buffer
	packer := gzip.NewWriter(&body)
	_, err = packer.Write(plain)
	if err = errors.Join(err, packer.Close()); err == nil {
		_, err = s.Post(ctx, body.Bytes(), nil)
	}
	return err
}
