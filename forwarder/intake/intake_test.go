package intake_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/forwarder/intake"
	"github.com/sluice/sluice/forwarder/ocsf"
	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
	"github.com/sluice/sluice/ledger/bus/bustest"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

// mock is a service on loopback, which first answers with each of its faults.
type mock struct {
	service
	t      *testing.T
	faults []int

	mu       sync.Mutex
	stored   []string
	ids      []string
	arrivals []time.Time
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	body, readErr := io.ReadAll(r.Body)
	documents, err := m.parse(r, body)
	for name, value := range m.headers {
		if r.Header.Get(name) != value {
			err = fmt.Errorf("header %s is %q", name, r.Header.Get(name))
		}
	}
	if err = errors.Join(readErr, err); err != nil || r.Method != http.MethodPost || r.URL.Path != m.path || len(body) > m.maxBody {
		m.t.Errorf("%s %s with %d bytes: %v", r.Method, r.URL.Path, len(body), err)
	}
	m.ids, m.arrivals = append(m.ids, r.Header.Get("Webhook-Id")), append(m.arrivals, time.Now())
	if len(m.faults) == 0 {
		m.stored = append(m.stored, m.answer(w, documents, m.stored)...)
		return
	}
	if w.Header().Set("Location", "/elsewhere"); m.faults[0] == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, "no such credential: "+credential, m.faults[0])
	m.faults = m.faults[1:]
}

func (m *mock) open(format forwarder.Format) forwarder.Receiver {
	server := httptest.NewServer(m)
	m.t.Cleanup(server.Close)
	return lt.Must(m.service.open(intake.Config{URL: server.URL + "?key=" + credential, Format: format}))(m.t)
}

// line is a call with something of everything that JSON escapes.
func line(seq int, age time.Duration, note string) string {
	return fmt.Sprintf(`{"event":"data_access","timestamp_utc":%q,"payload":{"tool":"query","exposeId":"orders","decision":"allow",`+
		`"argumentSummary":{"callersKey":9007199254740993},"sql":"\"é\\\n<%s"},"ledger":{"v":1,"writer":"w","seq":%d,"prev":"%064d"}}`,
		time.Now().Add(-age).UTC().Format("2006-01-02T15:04:05.000000+00:00"), note, seq, 0)
}

// forward puts lines in a stream, and returns once a receiver has had them all.
func forward(t *testing.T, receiver forwarder.Receiver, lines []string) (status forwarder.Status, dead []string, log string) {
	b, _ := bustest.Start(t, t.TempDir(), bus.Config{})
	batch := &ledger.Batch{Writer: "w"}
	for i, line := range lines {
		if batch.Lines = append(batch.Lines, line+"\n"...); len(batch.Lines) > 500<<10 || i == len(lines)-1 {
			batch.Last++
			lt.Check(t, b.Append(t.Context(), batch))
			batch.Lines = nil
		}
	}
	var logged bytes.Buffer
	f := lt.Must(forwarder.Start(t.Context(), forwarder.Config{
		Bus: b, Logger: slog.New(slog.NewTextHandler(&logged, nil)), Routes: []forwarder.Route{{Name: "siem", Receiver: receiver}},
	}))(t)
	lt.Eventually(t, "delivery", func() bool {
		time.Sleep(20 * time.Millisecond)
		status = f.Status(t.Context())[0]
		return status.Lag != nil && status.Lag.Messages == 0
	})
	lt.Check(t, f.Close())
	for _, letter := range lt.Must(b.DeadLetters("siem").After(t.Context(), 0))(t) {
		dead = append(dead, string(letter.Line))
	}
	return status, dead, logged.String()
}

func eachService(t *testing.T, test func(*testing.T, *mock)) {
	t.Parallel()
	for name, s := range services {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, &mock{service: s, t: t})
		})
	}
}

func TestEveryRecordArrivesOnceWithinTheLimitsAndOnlyBadOnesAreDead(t *testing.T) {
	var lines []string
	for seq := range 1250 {
		switch {
		case seq%500 == 7:
			lines = append(lines, line(seq+1, 0, poison))
		case seq >= 1225:
			lines = append(lines, line(seq+1, 30*24*time.Hour, strings.Repeat(`\"`, 100<<10)))
		default:
			lines = append(lines, line(seq+1, 0, ""))
		}
	}
	eachService(t, func(t *testing.T, m *mock) {
		status, dead, _ := forward(t, m.open(nil), append(slices.Clone(lines), "no record"))
		if len(dead) != 4 || len(slices.DeleteFunc(dead, isPoisoned)) != 1 || status.Dead != 4 || status.Delivered != 1247 {
			t.Errorf("%+v", status)
		}
		if want := slices.DeleteFunc(slices.Clone(lines), isPoisoned); !slices.Equal(slices.Sorted(slices.Values(m.stored)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%d documents are stored, and are not the %d lines", len(m.stored), len(want))
		}
	})
}

func TestFaultsKeepTheBatchAndLeakNothing(t *testing.T) {
	eachService(t, func(t *testing.T, m *mock) {
		m.faults = []int{http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusUnauthorized, http.StatusTemporaryRedirect}
		status, dead, log := forward(t, m.open(ocsf.Format), []string{line(1, 0, ""), line(2, 0, "")})
		if len(m.stored) != 2 || len(dead) > 0 || status.Failed != 4 || len(slices.Compact(m.ids)) != 1 {
			t.Fatalf("%d stored, %d dead, ids %v, %+v", len(m.stored), len(dead), m.ids, status)
		}
		if pause := m.arrivals[1].Sub(m.arrivals[0]); pause < time.Second {
			t.Errorf("asked to wait a second, it waited %s", pause)
		}
		if !strings.Contains(log, "HTTP 401") || strings.Contains(log, credential) {
			t.Errorf("the log is %s", log)
		}
		var event struct {
			Type int `json:"type_uid"`
		}
		if lt.Check(t, json.Unmarshal([]byte(m.stored[0]), &event)); event.Type != 600504 {
			t.Errorf("stored %s", m.stored[0])
		}
	})
}

func TestAnswersThatBlameTheSetupAreNeitherSuccessNorBadData(t *testing.T) {
	for _, c := range []struct {
		service string
		status  int
		body    string
	}{
		{"splunk", 400, `{"text":"Incorrect index","code":7,"invalid-event-number":0}`},
		{"splunk", 400, `{"text":"Invalid token","code":21}`},
		{"splunk", 200, `<html>Sign in</html>`},
		{"elastic", 200, `<html>Sign in</html>`},
		{"elastic", 400, `Client sent an HTTP request to an HTTPS server.`},
		{"elastic", 200, `{"errors":true,"items":[{"create":{"status":400,"error":{"type":"index_closed_exception"}}}]}`},
		{"elastic", 200, `{"errors":true,"items":[{"create":{"status":403,"error":{"type":"security_exception"}}}]}`},
		{"webhook", 400, `Client sent an HTTP request to an HTTPS server.`},
		{"webhook", 410, ``},
		{"loki", 404, ``},
		{"datadog", 403, `{"errors":[]}`},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.status) }))
		err := sendOne(t, services[c.service], server.URL)
		server.Close()
		if partial, ok := errors.AsType[forwarder.Partial](err); ok {
			err = partial[0]
		}
		if !errors.Is(err, forwarder.ErrBadSetup) || errors.Is(err, forwarder.ErrBadData) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func sendOne(t *testing.T, s service, url string) error {
	receiver := lt.Must(s.open(intake.Config{URL: url, Timeout: 5 * time.Second}))(t)
	defer receiver.Close()
	return receiver.Send(t.Context(), []*forwarder.Entry{lt.Must(forwarder.NewEntry([]byte(line(1, 0, ""))))(t)})
}

func TestAnErrorOfTheConnectionNamesNoCredential(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	url := strings.Replace(server.URL, "//", "//"+credential+":"+credential+"@", 1) + "/" + credential + "?" + credential
	if err := sendOne(t, services["webhook"], url); err == nil || strings.Contains(err.Error(), credential) {
		t.Errorf("got %v", err)
	}
}
