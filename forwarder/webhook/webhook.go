// Package webhook posts records to any HTTP receiver.
package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/forwarder/intake"
)

// Batches posts NDJSON, signed as Standard Webhooks specifies.
type Batches struct {
	*intake.Endpoint
	keys [][]byte
}

// New takes secrets separated by spaces, and signs with each, so that one can be rotated.
func New(cfg intake.Config, secrets string) (*Batches, error) {
	b := &Batches{}
	for secret := range strings.FieldsSeq(secrets) {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(key) == 0 {
			return nil, errors.New("the secret must be whsec_ and base64: make one with `echo whsec_$(openssl rand -base64 32)`")
		}
		b.keys = append(b.keys, key)
	}
	var err error
	b.Endpoint, err = intake.New(cfg, intake.API{
		Header: map[string]string{"Content-Type": "application/x-ndjson"}, Records: 1000, Bytes: 512 << 10, MaxBody: 1_000_000,
	})
	return b, err
}

// Send implements forwarder.Receiver.
func (b *Batches) Send(ctx context.Context, entries []*forwarder.Entry) error {
	var body []byte
	for _, e := range entries {
		body = append(append(body, b.Document(e)...), '\n')
	}
	if err := b.Fits(len(entries), body); err != nil {
		return err
	}
	// The id comes from the body, so a receiver that drops a repeated id never drops a new record.
	sum := sha256.Sum256(body)
	id, now := fmt.Sprintf("msg_%x", sum[:16]), strconv.FormatInt(time.Now().Unix(), 10)
	header := http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {now}}
	var signatures []string
	for _, key := range b.keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + now + "."))
		mac.Write(body)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	if signatures != nil {
		header.Set("Webhook-Signature", strings.Join(signatures, " "))
	}
	_, err := b.Post(ctx, body, header)
	return err
}

// Single posts one record at a time, unsigned, as FLUID's gateway does.
type Single struct{ *intake.Endpoint }

// NewSingle connects to nothing.
func NewSingle(cfg intake.Config) (Single, error) {
	endpoint, err := intake.New(cfg, intake.API{Records: 1})
	return Single{endpoint}, err
}

// Send implements forwarder.Receiver.
func (s Single) Send(ctx context.Context, entries []*forwarder.Entry) error {
	_, err := s.Post(ctx, entries[0].Line, nil)
	return err
}
