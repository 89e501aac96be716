package clickhouse

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/forwarder/usage"
	"github.com/sluice/sluice/integration/servers"
	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/ledger/bus"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

var engine *servers.ClickHouse

func TestMain(m *testing.M) {
	var err error
	if engine, err = servers.StartClickHouse(); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := engine.Close(); err != nil {
		log.Fatal(err)
	}
}

type database struct {
	*servers.ClickHouse
	t      testing.TB
	sink   *Sink
	reader *Reader
}

func newDatabase(t testing.TB) *database {
	db := lt.Must(engine.Another())(t)
	d := &database{db, t, lt.Must(New(Config{DSN: db.DSN()}))(t), lt.Must(Open(db.DSN()))(t)}
	t.Cleanup(func() { lt.Check(t, errors.Join(d.sink.Close(), d.reader.Close(), db.Close())) })
	return d
}

func (d *database) write(lines []byte) error {
	return d.sink.Write(d.t.Context(), []bus.Message{{Lines: lines}})
}

func (d *database) want(query, want string) {
	d.t.Helper()
	if got := lt.Must(d.Query(query))(d.t); got != want {
		d.t.Errorf("%s\n got %.2000q\nwant %.2000q", query, got, want)
	}
}

func (d *database) wantFaults(want ...string) {
	d.t.Helper()
	var got []string
	for _, p := range lt.Must(ledger.Verify(d.reader.Lines(d.t.Context()), lt.Options(d.t)))(d.t).Problems {
		got = append(got, fmt.Sprintf("%s %d-%d: %s", p.Fault, p.From, p.To, p.Detail))
	}
	if !slices.Equal(got, want) {
		d.t.Errorf("got faults %q, want %q", got, want)
	}
}

// recorded returns the lines of a writer that recorded these calls, from seq 3 on.
func recorded(t testing.TB, calls ...*ledger.Access) []byte {
	var stored lt.Log
	w := lt.NewWriter(t, &stored, 0)
	for _, call := range calls {
		lt.Check(t, w.Access(t.Context(), call))
	}
	lt.Check(t, w.Close())
	return stored.Text()
}

func TestColumnsAreTypedAndRepeatsCountOnce(t *testing.T) {
	d, call := newDatabase(t), lt.Call("r1")
	call.Claims, call.BytesBilled = map[string]string{"cost_centre": "c-12"}, 1<<40
	text := recorded(t, call, lt.Call("r2"))
	lt.Check(t, d.write(text))
	d.want("SYSTEM STOP MERGES sluice_records", "")
	lt.Check(t, d.write(slices.Concat(text, text[:bytes.IndexByte(text, '\n')+1])))
	for _, step := range []string{"SYSTEM START MERGES sluice_records", "OPTIMIZE TABLE sluice_records FINAL", "SYSTEM STOP MERGES sluice_records"} {
		d.want("SELECT count(), sum(tokens) FROM sluice_calls", "2 20")
		d.wantFaults()
		d.want(step, "")
	}
	d.want("SELECT line FROM sluice_records ORDER BY seq", strings.TrimSpace(string(text)))
	d.want(`SELECT tool, outcome, model, use_case, tenant, subject, claims['cost_centre'], product_ids, expose_ids, column_names,
		row_count, duration_ms, bytes_billed, abs(time - now64()) < 3600 FROM sluice_calls WHERE request_id = 'r1'`,
		"query allow model-a analysis acme agent-17 c-12 [sales] [orders] [region revenue] 10 1.25 1099511627776 1")
}

func TestNoLineBlocksTheSinkOrIsDropped(t *testing.T) {
	d, odd, huge := newDatabase(t), lt.Call("odd"), lt.Call("huge")
	odd.ModelID, odd.Tool, odd.Tokens, odd.DurationMs = "\xff\x00'\\\n", strings.Repeat("x", 100_000), -1<<63, 1e308
	// Cut down, these names are the same.
	huge.Claims = map[string]string{strings.Repeat("n", 200_000) + "1": "a", strings.Repeat("n", 200_000) + "2": "b"}
	genuine := recorded(t, odd, huge)
	lt.Check(t, d.write(genuine))
	d.wantFaults()
	d.want("SELECT count() FROM sluice_calls", "2")

	call := strings.Split(string(recorded(t, lt.Call("r"))), "\n")[2]
	date := string(lt.Must(ledger.Parse([]byte(call)))(t).Timestamp[:len("2026-01-02")])
	lines := []string{"", "{}", "\x00\xff\r", strings.Repeat("[", ledger.MaxLine), call[:200],
		strings.Replace(call, `"tokens":10,"durationMs"`, `"tokens":1e99,"durationMs"`, 1),
		strings.Replace(call, `"tool":"query"`, `"tool":[`, 1),
		strings.Replace(call, `"v":1`, `"v":2`, 1),
		strings.Replace(call, date, "0000-01-01", 1), strings.Replace(call, date, "9999-12-31", 1), strings.Replace(call, date, "yesterday.", 1)}
	malformed := len(lines)
	for year := 1970; year < 2100; year++ {
		lines = append(lines, strings.Replace(call, date, fmt.Sprint(year, "-06-01"), 1))
	}
	lt.Check(t, d.write([]byte(strings.Join(lines, "\n"))))
	d.want("SELECT count() FROM sluice_records WHERE event = 'malformed'", fmt.Sprint(malformed))
	lines = append(lines, strings.Split(strings.TrimSpace(string(genuine)), "\n")...)
	slices.Sort(lines)
	d.want("SELECT line FROM sluice_records FINAL ORDER BY line", strings.Join(lines, "\n"))
}

func TestForwardersMigrateAtOnce(t *testing.T) {
	d, text := newDatabase(t), recorded(t, lt.Call("r"))
	var forwarders sync.WaitGroup
	for range 4 {
		sink := lt.Must(New(Config{DSN: d.DSN()}))(t)
		forwarders.Go(func() {
			if err := errors.Join(sink.Write(t.Context(), []bus.Message{{Lines: text}}), sink.Close()); err != nil {
				t.Error(err)
			}
		})
	}
	forwarders.Wait()
	d.want("SELECT sum(calls) FROM sluice_usage", "1")

	// A forwarder was killed in the middle of the migration.
	d.want("DROP VIEW sluice_usage", "")
	d.want("TRUNCATE TABLE sluice_schema", "")
	lt.Check(t, d.write(text))
	d.want("SELECT sum(calls) FROM sluice_usage", "1")
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("want an error with %q, got %v", part, err)
	}
}

func TestOtherSchemasAreRefused(t *testing.T) {
	d := newDatabase(t)
	_, err := d.reader.Usage(t.Context(), usage.Query{})
	wantError(t, err, "lacks this Sluice's tables")

	address := lt.Must(url.Parse(d.DSN()))(t)
	address.Host += "," + address.Host
	split := lt.Must(New(Config{DSN: address.String()}))(t)
	defer split.Close()
	if kind := lt.Must(d.Query("SELECT engine FROM system.databases WHERE name = currentDatabase()"))(t); kind == "Atomic" {
		wantError(t, split.Write(t.Context(), nil), "each would get only some records")
	}

	lt.Check(t, d.write(nil))
	d.want("INSERT INTO sluice_schema (version) SELECT 99", "")
	wantError(t, d.write(recorded(t)), "version 99")
	d.want("SELECT count() FROM sluice_records", "0")
	_, err = d.reader.Usage(t.Context(), usage.Query{})
	wantError(t, err, "upgrade Sluice")
	_, err = ledger.Verify(d.reader.Lines(t.Context()), lt.Options(t))
	wantError(t, err, "upgrade Sluice")
}

func TestErrorsHoldNoPassword(t *testing.T) {
	closed := servers.Address(lt.Must(servers.FreePort())(t))
	wrong := lt.Must(url.Parse(engine.DSN()))(t)
	wrong.User = url.UserPassword("hunter2", "hunter2")
	for dsn, want := range map[string]string{
		wrong.String():                                        "516",
		" http://u:hunter2@" + closed + "/db\n":               "refused",
		"https://u:hunter2@" + closed + "/db":                 "refused",
		"clickhouse://u:hunter2@" + closed + "/db":            "refused",
		"http://" + closed + "/db?password=hunter2":           "refused",
		"http://" + closed + "/db?passwd=hunter2":             "refused",
		"http://" + closed + "/hunter2@" + closed:             "percent-encoded",
		"http://u:hunter2#@" + closed:                         "percent-encoded",
		"http://u:hunter2%zz@" + closed:                       "percent-encoded",
		"u:hunter2@" + closed:                                 "not valid",
		"clickhouse://" + closed + "/db?dial_timeout=hunter2": "not valid",
	} {
		sink, err := New(Config{DSN: dsn})
		if err == nil {
			err = errors.Join(sink.Write(t.Context(), nil), sink.Close())
		}
		if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("the password is in: %v", err)
		}
	}
}

func TestVerifySeesWhatWasDoneToRows(t *testing.T) {
	const mutate = "ALTER TABLE sluice_records %s WHERE request_id = 'r2' SETTINGS mutations_sync = 2"
	const copied = "INSERT INTO sluice_records SELECT * REPLACE (%s) FROM sluice_records WHERE request_id = 'r2'"
	for name, c := range map[string]struct {
		statement string
		want      string
	}{
		"a column":             {fmt.Sprintf(mutate, "UPDATE tenant = 'other', expose_tokens = [0]"), "edited 4-4: its line disagrees with its row's tenant, expose_tokens"},
		"a deleted row":        {fmt.Sprintf(mutate, "DELETE"), "removed 4-4: absent from the chain"},
		"a copy's column":      {fmt.Sprintf(copied, "0 AS tokens"), "edited 4-4: its line disagrees with its row's tokens"},
		"a copy's date":        {fmt.Sprintf(copied, "time - INTERVAL 1 YEAR AS time"), "edited 4-4: its line disagrees with its row's time"},
		"a copy, consistently": {fmt.Sprintf(copied, "'other' AS tenant, replace(line, 'acme', 'other') AS line"), "inserted 4-4: a second record with this position"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t)
			lt.Check(t, d.write(recorded(t, lt.Call("r1"), lt.Call("r2"), lt.Call("r3"))))
			d.want(c.statement, "")
			d.wantFaults(c.want)
			d.want("OPTIMIZE TABLE sluice_records FINAL", "")
			d.wantFaults(c.want)
		})
	}
}

// BenchmarkWrite reports the rate that one core of the forwarder allows, and
// the rate on the clock, which includes the server's work.
func BenchmarkWrite(b *testing.B) {
	const records = 8000
	d := newDatabase(b)
	text := recorded(b, slices.Repeat([]*ledger.Access{lt.Call("0123456789abcdef0123456789abcdef")}, records)...)
	lt.Check(b, d.write(nil))
	used := func() time.Duration {
		var self syscall.Rusage
		lt.Check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &self))
		return time.Duration(self.Utime.Nano() + self.Stime.Nano())
	}
	before := used()
	for b.Loop() {
		lt.Check(b, d.write(text))
	}
	b.ReportMetric(float64(b.N*records)/(used()-before).Seconds(), "records/cpu-s")
	b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
}
