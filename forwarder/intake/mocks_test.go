package intake_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/forwarder/datadog"
	"github.com/sluice/sluice/forwarder/elastic"
	"github.com/sluice/sluice/forwarder/intake"
	"github.com/sluice/sluice/forwarder/loki"
	"github.com/sluice/sluice/forwarder/splunk"
	"github.com/sluice/sluice/forwarder/webhook"
)

const (
	credential    = "whsec_c2VjcmV0LXRoYXQtbXVzdC1ub3QtYmUtbG9nZ2Vk"
	oldCredential = "whsec_dGhlLXNlY3JldC1iZWZvcmUtdGhlLXJvdGF0aW9u"
	// poison is in the records that the mocks reject as data.
	poison = "poisoned"
)

// service is a receiver's documented intake.
type service struct {
	open    func(intake.Config) (forwarder.Receiver, error)
	path    string
	headers map[string]string
	maxBody int
	// parse returns the documents of a request, or why the service would not take it.
	parse func(*http.Request, []byte) ([]string, error)
	// answer replies, and returns the documents that it stores.
	answer func(w http.ResponseWriter, documents, stored []string) []string
}

func isPoisoned(document string) bool { return strings.Contains(document, poison) }

func allOrNothing(success int) func(http.ResponseWriter, []string, []string) []string {
	return func(w http.ResponseWriter, documents, _ []string) []string {
		if slices.ContainsFunc(documents, isPoisoned) {
			w.WriteHeader(http.StatusBadRequest)
			return nil
		}
		w.WriteHeader(success)
		return documents
	}
}

var services = map[string]service{
	"webhook": {
		open: func(c intake.Config) (forwarder.Receiver, error) { return webhook.New(c, oldCredential+" "+credential) },
		path: "/", headers: map[string]string{"Content-Type": "application/x-ndjson"}, maxBody: 1 << 20,
		parse: parseWebhook, answer: allOrNothing(http.StatusNoContent),
	},
	"splunk": {
		open: func(c intake.Config) (forwarder.Receiver, error) { return splunk.New(c, credential, `au"dit`) },
		path: "/services/collector/event", headers: map[string]string{"Authorization": "Splunk " + credential}, maxBody: 1_000_000,
		parse: parseSplunk, answer: answerSplunk,
	},
	"datadog": {
		open: func(c intake.Config) (forwarder.Receiver, error) { return datadog.New(c, credential) },
		path: "/api/v2/logs", headers: map[string]string{"DD-API-KEY": credential, "Content-Encoding": "gzip", "Content-Type": "application/json"}, maxBody: 5_000_000,
		parse: parseDatadog, answer: allOrNothing(http.StatusAccepted),
	},
	"elastic": {
		open: func(c intake.Config) (forwarder.Receiver, error) { return elastic.New(c, credential, "") },
		path: "/_bulk", headers: map[string]string{"Authorization": "ApiKey " + credential, "Content-Type": "application/x-ndjson"}, maxBody: 15 << 20,
		parse: parseElastic, answer: answerElastic,
	},
	"loki": {
		open: func(c intake.Config) (forwarder.Receiver, error) { return loki.New(c, "audit") },
		path: "/loki/api/v1/push", headers: map[string]string{"X-Scope-OrgID": "audit", "Content-Type": "application/json"}, maxBody: 4 << 20,
		parse: parseLoki, answer: answerLoki,
	},
}

func parseWebhook(r *http.Request, body []byte) ([]string, error) {
	for _, secret := range []string{credential, oldCredential} {
		verifier, err := standardwebhooks.NewWebhook(secret)
		if err == nil {
			err = verifier.Verify(body, r.Header)
		}
		if err != nil {
			return nil, err
		}
	}
	return ndjson(body)
}

func ndjson(body []byte) ([]string, error) {
	text, ended := strings.CutSuffix(string(body), "\n")
	lines := strings.Split(text, "\n")
	if !ended || slices.ContainsFunc(lines, func(line string) bool { return !json.Valid([]byte(line)) }) {
		return nil, errors.New("it is not lines of JSON")
	}
	return lines, nil
}

func parseSplunk(_ *http.Request, body []byte) (documents []string, err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	for decoder.More() {
		var e struct {
			Time                      float64
			Source, Sourcetype, Index string
			Fields                    map[string]string
			Event                     json.RawMessage
		}
		if err := decoder.Decode(&e); err != nil {
			return nil, err
		}
		if e.Index != `au"dit` || e.Time < 1e9 || e.Time > 1e10 || e.Fields["record_id"] == "" {
			return nil, fmt.Errorf("index %q, time %f, fields %v", e.Index, e.Time, e.Fields)
		}
		documents = append(documents, string(e.Event))
	}
	return documents, nil
}

func answerSplunk(w http.ResponseWriter, documents, _ []string) []string {
	if bad := slices.IndexFunc(documents, isPoisoned); bad >= 0 {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"text":"Invalid data format","code":6,"invalid-event-number":%d}`, bad)
		return documents[:bad]
	}
	fmt.Fprint(w, `{"text":"Success","code":0}`)
	return documents
}

func parseDatadog(_ *http.Request, body []byte) (documents []string, err error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	var logs []struct {
		Message, DDSource string
		Timestamp         int64
	}
	if err := json.NewDecoder(io.LimitReader(unpacked, 5_000_000)).Decode(&logs); err != nil || len(logs) > 1000 {
		return nil, errors.Join(fmt.Errorf("%d logs", len(logs)), err)
	}
	for _, log := range logs {
		if time.Since(time.UnixMilli(log.Timestamp)).Abs() > 18*time.Hour || len(log.Message) > 1_000_000 || log.DDSource == "" {
			return nil, fmt.Errorf("a log of time %d would vanish or be cut", log.Timestamp)
		}
		documents = append(documents, log.Message)
	}
	return documents, nil
}

func parseElastic(_ *http.Request, body []byte) (documents []string, err error) {
	lines, err := ndjson(body)
	if err != nil || len(lines)%2 != 0 {
		return nil, errors.Join(errors.New("it is not pairs of lines"), err)
	}
	for pair := range slices.Chunk(lines, 2) {
		var action struct{ Create map[string]string }
		var document struct {
			At      time.Time `json:"@timestamp"`
			Message string
		}
		err := errors.Join(json.Unmarshal([]byte(pair[0]), &action), json.Unmarshal([]byte(pair[1]), &document))
		if err != nil || action.Create["_index"] != "sluice-audit" || action.Create["_id"] == "" || document.At.IsZero() {
			return nil, errors.Join(fmt.Errorf("action %s", pair[0]), err)
		}
		if strings.Contains(pair[1], `"callersKey":`) {
			return nil, errors.New("a caller's key would become a field")
		} else if document.Message == "" {
			document.Message = pair[1]
		}
		documents = append(documents, document.Message)
	}
	return documents, nil
}

// answerElastic takes 700 new documents at a time, and is too busy for more.
func answerElastic(w http.ResponseWriter, documents, stored []string) (taken []string) {
	var items []string
	for _, document := range documents {
		outcome := `"status":201`
		switch {
		case isPoisoned(document):
			outcome = `"status":400,"error":{"type":"document_parsing_exception"}`
		case slices.Contains(stored, document):
			outcome = `"status":409,"error":{"type":"version_conflict_engine_exception"}`
		case len(taken) == 700:
			outcome = `"status":429,"error":{"type":"es_rejected_execution_exception"}`
		default:
			taken = append(taken, document)
		}
		items = append(items, `{"create":{`+outcome+`}}`)
	}
	fmt.Fprintf(w, `{"errors":%t,"items":[%s]}`, len(taken) < len(documents), strings.Join(items, ","))
	return taken
}

func parseLoki(_ *http.Request, body []byte) (documents []string, err error) {
	var push struct {
		Streams []struct {
			Stream map[string]string
			Values [][2]string
		}
	}
	if err := json.Unmarshal(body, &push); err != nil {
		return nil, err
	}
	for _, s := range push.Streams {
		for _, value := range s.Values {
			nanos, err := strconv.ParseInt(value[0], 10, 64)
			if age := time.Since(time.Unix(0, nanos)); err != nil || age > time.Hour || age < -10*time.Minute || len(s.Stream) == 0 || len(s.Stream) > 15 {
				return nil, fmt.Errorf("time %s in stream %v", value[0], s.Stream)
			}
			documents = append(documents, value[1])
		}
	}
	return documents, nil
}

// answerLoki stores the valid entries of a request that it refuses, and collapses repeats.
func answerLoki(w http.ResponseWriter, documents, stored []string) []string {
	allOrNothing(http.StatusNoContent)(w, documents, stored)
	return slices.DeleteFunc(documents, func(d string) bool { return isPoisoned(d) || slices.Contains(stored, d) })
}
