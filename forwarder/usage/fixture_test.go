package usage_test

import (
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/forwarder/clickhouse"
	"github.com/sluice/sluice/forwarder/usage"
	"github.com/sluice/sluice/integration/servers"
	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

var server *servers.ClickHouse

func TestMain(m *testing.M) {
	var err error
	if server, err = servers.StartClickHouse(); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := server.Close(); err != nil {
		log.Fatal(err)
	}
}

// midnight ends a month, and so a partition.
var midnight = time.Date(2026, 11, 1, 0, 0, 0, 0, time.UTC)

func at(minutes float64) time.Time {
	return midnight.Add(time.Duration(minutes * float64(time.Minute)))
}

// script makes lines with chosen dates. They are not chained, which usage does not check.
type script struct {
	seqs map[string]uint64
	// sealed is the newest seal, which the next has seen.
	sealed []ledger.SealRef
}

func newScript() *script { return &script{seqs: map[string]uint64{}} }

func (s *script) line(writer string, when time.Time, event string, payload any) string {
	text, err := json.Marshal(payload)
	if err != nil {
		panic(err)
	}
	s.seqs[writer]++
	return fmt.Sprintf(`{"event":%q,"timestamp_utc":%q,"payload":%s,"ledger":{"v":1,"writer":%q,"seq":%d,"prev":"%064d"}}`+"\n",
		event, when.Format("2006-01-02T15:04:05.000000+00:00"), text, writer, s.seqs[writer], 0)
}

func (s *script) call(writer string, when time.Time, a ledger.Access) string {
	return s.line(writer, when, ledger.EventAccess, a)
}

func (s *script) note(writer string, when time.Time, request string) string {
	return s.line(writer, when, ledger.EventWithheld, ledger.WithheldNote{RequestID: request})
}

func (s *script) seal(writer string, when time.Time) string {
	line := s.line(writer, when, ledger.EventSeal, map[string]any{"seen": s.sealed})
	s.sealed = []ledger.SealRef{{Writer: writer, Seq: s.seqs[writer], Time: when}}
	return line
}

func inArchive(batches ...string) usage.Archive {
	return usage.Archive{Lines: func(yield func([]byte, error) bool) {
		ledger.Lines(strings.NewReader(strings.Join(batches, "")))(yield)
	}}
}

// sources has the same records in an archive and in ClickHouse, where nothing is merged.
type sources struct {
	t       *testing.T
	batches []string
	sink    *clickhouse.Sink
	reader  *clickhouse.Reader
}

func newSources(t *testing.T) *sources {
	db := lt.Must(server.Another())(t)
	s := &sources{t: t, sink: lt.Must(clickhouse.New(clickhouse.Config{DSN: db.DSN()}))(t), reader: lt.Must(clickhouse.Open(db.DSN()))(t)}
	t.Cleanup(func() {
		lt.Check(t, s.sink.Close())
		lt.Check(t, s.reader.Close())
		lt.Check(t, db.Close())
	})
	s.deliver()
	lt.Must(db.Query("SYSTEM STOP MERGES sluice_records"))(t)
	return s
}

func (s *sources) deliver(batches ...string) {
	s.t.Helper()
	var messages []bus.Message
	for _, batch := range batches {
		messages = append(messages, bus.Message{Lines: []byte(batch)})
	}
	lt.Check(s.t, s.sink.Write(s.t.Context(), messages))
	s.batches = slices.Concat(s.batches, batches)
}

// usage returns the report on which both sources agree.
func (s *sources) usage(since, until time.Time, by ...string) *usage.Report {
	s.t.Helper()
	q := usage.Query{By: lt.Must(usage.ParseDimensions(by))(s.t), Since: since, Until: until}
	report := lt.Must(inArchive(s.batches...).Usage(q))(s.t)
	if diff := cmp.Diff(report, lt.Must(s.reader.Usage(s.t.Context(), q))(s.t)); diff != "" {
		s.t.Fatalf("%+v (-archive +ClickHouse):\n%s", q, diff)
	}
	return report
}
