package embedded

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/forwarder/archive"
	"github.com/sluice/sluice/ledger"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

const unlimited = 1 << 40

// audit drains and verifies a state directory, and checks that it has exactly
// one record of every answer and totals that agree with the records.
func audit(t *testing.T, dir string, children ...*child) *ledger.Report {
	t.Helper()
	store := lt.Must(Attach(t.Context(), Config{StateDir: dir}))(t)
	defer func() { lt.Check(t, store.Close()) }()
	lt.Check(t, store.Archived(t.Context()))
	report := lt.Must(ledger.Verify(archive.Lines(store.ArchiveDir()), ledger.VerifyOptions{Keys: lt.Must(store.PublicKeys())(t)}))(t)
	if !report.OK() {
		t.Fatalf("the archive does not verify: %v", report.Problems)
	}

	recorded, tokens := map[string]int{}, int64(0)
	for line, err := range archive.Lines(store.ArchiveDir()) {
		lt.Check(t, err)
		if record := lt.Must(ledger.Parse(line))(t); record.Is(ledger.EventAccess) {
			var access ledger.Access
			lt.Check(t, json.Unmarshal(record.Payload, &access))
			recorded[access.RequestID]++
			tokens += access.Tokens
		}
	}
	for _, c := range children {
		for _, id := range c.heard("answer") {
			if recorded[id] != 1 {
				t.Fatalf("answer %s has %d records", id, recorded[id])
			}
		}
	}
	for _, spent := range lt.Must(store.bus.Spent(t.Context(), "orders", time.Time{}))(t) {
		tokens -= spent.Tokens
	}
	if tokens != 0 {
		t.Errorf("the records have %d tokens more than the totals", tokens)
	}
	return report
}

func stopped(report *ledger.Report) (n int) {
	for _, w := range report.Writers {
		if w.Stopped {
			n++
		}
	}
	return n
}

func TestKillUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	dir := t.TempDir()
	var children []*child
	for round := range 6 {
		c := startChild(t, dir, unlimited).begin().await("answer", 1+round*round*30)
		if round == 3 {
			time.Sleep(2200 * time.Millisecond) // past a seal, a fold and a trim
		}
		c.kill()
		children = append(children, c)
	}
	if report := audit(t, dir, children...); len(report.Writers) != 6 || stopped(report) != 0 {
		t.Errorf("want six killed writers, got %+v", report.Writers)
	}
}

func TestThreeProcessesShareOneBudgetThroughAKill(t *testing.T) {
	// The path is too long for a socket's address.
	dir := filepath.Join(t.TempDir(), strings.Repeat("deep ", 30))
	const calls = 3000
	holder := startChild(t, dir, calls*callTokens).await("ready", 1)
	guests := []*child{startChild(t, dir, calls*callTokens).await("ready", 1), startChild(t, dir, calls*callTokens).await("ready", 1)}
	all := append([]*child{holder}, guests...)
	for _, c := range all {
		c.begin()
	}
	guests[0].await("answer", 50)
	holder.kill()
	answers := len(holder.heard("answer"))
	for _, c := range guests {
		answers += len(c.await("refused", callersPerChild).heard("answer"))
		c.stop()
	}
	// A call in flight at the kill may be charged though unanswered, or charged twice.
	if inFlight := 3 * callersPerChild; answers > calls || answers < calls-inFlight {
		t.Errorf("%d answers from a budget of %d", answers, calls)
	}
	if report := audit(t, dir, all...); stopped(report) != 2 {
		t.Errorf("want two stopped writers, got %+v", report.Writers)
	}
}

func TestNoCallFailsWhileHoldersComeAndGo(t *testing.T) {
	dir := t.TempDir()
	holder := startChild(t, dir, unlimited).begin()
	all := []*child{holder}
	for round := range 6 {
		guest := startChild(t, dir, unlimited).begin().await("answer", 20)
		if round%2 == 0 {
			holder.stop()
		} else {
			holder.kill()
		}
		guest.awaitMoreAnswers(20)
		holder, all = guest, append(all, guest)
	}
	holder.stop()
	audit(t, dir, all...)
}

func TestProcessesThatStartTogetherAgreeOnTheSecret(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	var all []*child
	for range 5 {
		all = append(all, startChild(t, dir, unlimited))
	}
	for _, c := range all {
		if c.await("ready", 1).heard("ready")[0] != all[0].heard("ready")[0] {
			t.Error("two processes have different secrets")
		}
		lt.Check(t, c.input.Close())
	}
	for _, c := range all {
		<-c.ended
		lt.Check(t, c.cmd.Wait())
	}
	if report := audit(t, dir); stopped(report) != 5 {
		t.Errorf("want five stopped writers, got %+v", report.Writers)
	}
}
