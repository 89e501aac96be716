package clickhouse

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"testing"

	"github.com/sluice/sluice/ledger"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

func TestEachQueryInTheDocs(t *testing.T) {
	d, call := newDatabase(t), lt.Call("REQUEST_ID")
	call.Claims, call.BytesBilled = map[string]string{"cost_centre": "c-12"}, 500
	var stored lt.Log
	w := lt.NewWriter(t, &stored, 0)
	lt.Check(t, errors.Join(
		w.Policy(t.Context(), call.ContractDigest, json.RawMessage(`{"id":"orders"}`)),
		w.Access(t.Context(), call),
		w.Access(t.Context(), &ledger.Access{Decision: ledger.Deny, Subject: "bo", PolicySource: "rate-limit", Reason: "too-fast", Count: 40}),
		w.Close(),
	))
	lt.Check(t, errors.Join(d.write(stored.Text()), d.write(stored.Text())))

	answers := []string{
		`^20\d\d-.* UTC$`,
		`^c-12 sales orders 10 1\n +0 40$`,
		`^bo rate-limit too-fast 40$`,
		`^agent-17 acme 10$`,
		`^SELECT region.* 1 1.25 500$`,
		`^{"id":"orders"}$`,
		`^{"event":"seal".*"final":true`,
		`^$`,
	}
	page := lt.Must(os.ReadFile("../../docs/usage.md"))(t)
	queries := regexp.MustCompile("(?s)```sql\n(.*?)\n```").FindAllSubmatch(page, -1)
	if len(queries) != len(answers) {
		t.Fatalf("the page has %d queries, and the test %d answers", len(queries), len(answers))
	}
	for i, query := range queries {
		if got, err := d.Query(string(query[1])); err != nil || !regexp.MustCompile(answers[i]).MatchString(got) {
			t.Errorf("%s\ngave %q, %v; want %s", query[1], got, err, answers[i])
		}
	}
}
