package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/integration/servers"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

func entries(t *testing.T, from, to int) (all []*forwarder.Entry) {
	for seq := from; seq <= to; seq++ {
		line := fmt.Appendf(nil, `{"event":"data_access","timestamp_utc":"2026-10-05T01:08:05.077382+00:00",`+
			`"payload":{"z":"é\u0000'); --\\",  "a":1.10},"ledger":{"v":1,"writer":"w","seq":%d,"prev":"%064d"}}`, seq, 0)
		all = append(all, lt.Must(forwarder.NewEntry(line))(t))
	}
	return all
}

func mirrorsEachRecordOnce(t *testing.T, s *Sink) {
	t.Cleanup(func() { lt.Check(t, s.Close()) })
	most, _ := s.Limits()
	lt.Check(t, s.Send(t.Context(), entries(t, 1, most)))
	lt.Check(t, s.Send(t.Context(), append(entries(t, most-5, most+5), entries(t, most+5, most+5)...)))
	var rows int
	var namespace, key, record string
	lt.Check(t, s.db.QueryRow(`SELECT (SELECT count(*) FROM sluice_audit_v1), namespace, key, record FROM sluice_audit_v1 WHERE seq = 7`).Scan(&rows, &namespace, &key, &record))
	if rows != most+5 || namespace != "audit" || key != "20261005T010805Z_077382_data_access" || record != string(entries(t, 7, 7)[0].Line) {
		t.Errorf("%d rows, one of them %s %s %s", rows, namespace, key, record)
	}
}

func TestSQLite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "a?b#c%20.sqlite3")
	mirrorsEachRecordOnce(t, SQLite(path))
	if info := lt.Must(os.Stat(path))(t); info.Mode().Perm() != 0o600 || info.Size() == 0 {
		t.Errorf("the file has mode %s and %d bytes", info.Mode(), info.Size())
	}
}

func TestPostgres(t *testing.T) {
	server := lt.Must(servers.StartPostgres())(t)
	t.Cleanup(func() { lt.Check(t, server.Close()) })
	s := lt.Must(Postgres(server.DSN()))(t)
	mirrorsEachRecordOnce(t, s)

	lt.Check(t, server.Exec(`ALTER TABLE sluice_audit_v1 ADD CHECK (seq < 5000)`))
	if err := s.Send(t.Context(), entries(t, 5000, 5000)); !errors.Is(err, forwarder.ErrBadData) {
		t.Errorf("a row that is refused: %v", err)
	}
	server.Stop()
	if err := s.Send(t.Context(), entries(t, 2000, 2000)); err == nil || errors.Is(err, forwarder.ErrBadData) {
		t.Errorf("with the server down: %v", err)
	}
	lt.Check(t, server.Start())
	lt.Check(t, server.Exec(`CREATE ROLE mirror LOGIN PASSWORD 'pw'; GRANT INSERT ON sluice_audit_v1 TO mirror`))
	_, address, _ := strings.Cut(server.DSN(), "@")
	inserter, stranger := lt.Must(Postgres("postgres://mirror:pw@"+address))(t), lt.Must(Postgres("postgres://mirror:hunter2@"+address))(t)
	lt.Check(t, errors.Join(s.Send(t.Context(), entries(t, 2000, 2000)), inserter.Send(t.Context(), entries(t, 2000, 2001)), inserter.Close()))
	if err := stranger.Send(t.Context(), entries(t, 1, 1)); err == nil || errors.Is(err, forwarder.ErrBadData) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("with a wrong password: %v", err)
	}
}

func TestADSNMustNameItsHostAndIsNeverQuoted(t *testing.T) {
	for dsn, valid := range map[string]bool{
		"postgres://u:hunter2@127.0.0.1/db": true, "host=127.0.0.1 password=hunter2": true, "postgresql:///db?host=/tmp/pg": true,
		"": false, "password=hunter2": false, "postgres://u:hunter2@/db": false, "postgres://u:hunter2@127.0.0.1:port/db": false,
		"postgres://u:12/hunter2@127.0.0.1/db": false,
	} {
		if _, err := Postgres(dsn); (err == nil) != valid || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", dsn, err)
		}
	}
}
