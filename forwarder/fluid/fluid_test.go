package fluid

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/forwarder"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

func names(t *testing.T, dir string) (found []string) {
	t.Helper()
	for _, entry := range lt.Must(os.ReadDir(dir))(t) {
		found = append(found, entry.Name())
	}
	return found
}

func TestACallBecomesOneFileInFluidsLayout(t *testing.T) {
	const writer, name = "42-abcdef012345", "20261005T010805Z_077382-42-abcdef-000003_data_access.json"
	root := filepath.Join(t.TempDir(), "audit")
	entry := lt.Must(forwarder.NewEntry(fmt.Appendf(nil, `{"event":"data_access","timestamp_utc":"2026-10-05T01:08:05.077382+00:00",`+
		`"payload":{"tool":"query","argumentSummary":{"b":[],"a":9007199254740993},"reason":null},`+
		`"ledger":{"v":1,"writer":%q,"seq":3,"prev":"%064d"}}`, writer, 0)))(t)
	files := lt.Must(New(root, Rotation{}, slog.New(slog.DiscardHandler)))(t)
	defer files.Close()
	lt.Check(t, files.Send(t.Context(), []*forwarder.Entry{entry, entry}))
	if diff := cmp.Diff([]string{name}, names(t, root)); diff != "" || !eventName.MatchString(name) {
		t.Fatal(diff)
	}
	const want = `{
  "event": "data_access",
  "payload": {
    "argumentSummary": {
      "a": 9007199254740993,
      "b": []
    },
    "reason": null,
    "tool": "query"
  },
  "timestamp_utc": "2026-10-05T01:08:05.077382+00:00"
}`
	if diff := cmp.Diff(want, string(lt.Must(os.ReadFile(filepath.Join(root, name)))(t))); diff != "" {
		t.Error(diff)
	}
}

func TestRotationDeletesOnlyEventFilesOldestFirst(t *testing.T) {
	now := time.Now()
	for rotation, deleted := range map[Rotation]int{
		{}:                          0,
		{MaxAge: -1, MaxBytes: -1}:  0,
		{MaxAge: 150 * time.Minute}: 2,
		{MaxBytes: 300}:             1,
		{MaxAge: 210 * time.Minute, MaxBytes: 150}: 3,
	} {
		root := t.TempDir()
		var all []string
		for i, hours := range []time.Duration{4, 3, 2, 1, 9} {
			name := fmt.Sprintf("20261005T010805Z_000000-42-abcdef-%06d_data_access.json", i)
			if hours == 9 {
				name = "package.json"
			}
			all = append(all, name)
			lt.Check(t, os.WriteFile(filepath.Join(root, name), []byte(strings.Repeat("x", 100)), 0o600))
			lt.Check(t, os.Chtimes(filepath.Join(root, name), now, now.Add(-hours*time.Hour)))
		}
		got := lt.Must(rotation.Apply(t.Context(), root, now))(t)
		if diff := cmp.Diff(all[deleted:], names(t, root)); diff != "" || got != deleted {
			t.Errorf("%+v deleted %d: %s", rotation, got, diff)
		}
	}
}
