package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/forwarder/archive"
	"github.com/sluice/sluice/integration/servers"
	"github.com/sluice/sluice/integration/testkit"
	"github.com/sluice/sluice/ledger/bus"
)

// staff is a contract over people.csv, whose name column has these further keys.
func staff(id, name, more string) string {
	return fmt.Sprintf(`fluidVersion: "0.7.6"
kind: DataProduct
id: %s
exposes:
- exposeId: people
  kind: table
  binding: {platform: local, format: csv, location: {path: people.csv}}
  contract: {schema: [{name: name, type: text%s}]}
  %s
`, id, name, more)
}

const (
	asPII        = ", sensitivity: pii"
	inClear      = `[{"name":"Ada"}]`
	redactedName = `[{"name":"[REDACTED-PII]"}]`
	ofHR         = `{"expose":"hr.people"}`
)

// peopleCatalog makes a directory that serves hr.people in the clear, and beside it strict.yaml, which redacts.
func (s *site) peopleCatalog() string {
	s.write("catalog/people.csv", "name\nAda\n")
	s.write("strict.yaml", staff("hr", asPII, ""))
	return filepath.Dir(s.write("catalog/hr.fluid.yaml", staff("hr", "", "")))
}

// seenBy is the rows that a caller gets, or why it gets none.
func seenBy(t *testing.T, url, claims, args string) string {
	r := ask(t, caller(t, url, claims), "sample", args)
	if r.Error != "" {
		return strings.TrimSpace(r.Error + " " + r.Reason)
	}
	return string(r.Rows)
}

const isSuspended = "AgentPolicyDenied caller-suspended"

// fail runs a command that must exit with a code, and returns all that it wrote.
func (s *site) fail(code int, args ...string) string {
	s.t.Helper()
	out := s.run(args...)
	if out.code != code {
		s.t.Fatalf("sluice %q exited %d, not %d:\n%s%s", args, out.code, code, out.stdout, out.stderr)
	}
	return out.stdout + out.stderr
}

// underLoad keeps calls going to every gateway while work runs. None of them may fail.
func underLoad(t *testing.T, urls []string, work func()) {
	var stop atomic.Bool
	var answered atomic.Int64
	var callers sync.WaitGroup
	for i := range 2 * len(urls) {
		c := caller(t, urls[i%len(urls)], north)
		callers.Go(func() {
			for !stop.Load() {
				if r := ask(t, c, "sample", ofHR); r.RowCount != 1 {
					t.Errorf("a call failed: %s", r.text)
					return
				}
				answered.Add(1)
			}
		})
	}
	defer func() {
		stop.Store(true)
		callers.Wait()
		t.Logf("%d calls", answered.Load())
	}()
	testkit.Eventually(t, "calls are answered", func() bool { return answered.Load() > 10 })
	work()
}

// changeLive makes each kind of decision under load, then rotates the secret. start adds a gateway.
func changeLive(s *site, start func() string) {
	t := s.t
	urls := []string{start(), start(), start()}
	everywhere := func(claims, args, want string) {
		t.Helper()
		for i, url := range urls {
			testkit.WantEqual(t, fmt.Sprint("gateway ", i), seenBy(t, url, claims, args), want)
		}
	}
	underLoad(t, urls, func() {
		testkit.WantContains(t, s.succeed("publish", "strict.yaml"), "hr/people", "name is redacted, in place of clear")
		everywhere(north, ofHR, redactedName)
		s.succeed("suspend", "--subject", "south-agent", "--reason", "runaway loop")
		everywhere(south, ofHR, isSuspended)
	})

	old, next := s.Env["SLUICE_SECRET"], strings.Repeat("n", 32)
	s.Env["SLUICE_SECRET"] = next
	testkit.WantContains(t, s.fail(2, "serve", "catalog", "--transport", "http", "--port", "0"), "another SLUICE_SECRET", "sluice rotate-secret")
	s.fail(2, "resume", "--subject", "south-agent")
	s.Env["SLUICE_OLD_SECRET"] = strings.Repeat("x", 32)
	testkit.WantContains(t, s.fail(2, "rotate-secret"), "SLUICE_OLD_SECRET is not")
	s.Env["SLUICE_OLD_SECRET"] = old
	s.succeed("rotate-secret")
	s.succeed("rotate-secret")
	delete(s.Env, "SLUICE_OLD_SECRET")

	urls = append(urls, start())
	everywhere(north, ofHR, redactedName)
	everywhere(south, ofHR, isSuspended)
	s.succeed("suspend", "--tenant", "north")
	everywhere(north, ofHR, isSuspended)
	testkit.WantContains(t, s.succeed("status"), "subject south-agent", "runaway loop", "tenant north", "publish")

	s.Env["SLUICE_SECRET"] = old
	testkit.WantContains(t, s.fail(1, "resume", "--tenant", "north"), "has been rotated")
	s.Env["SLUICE_SECRET"] = next
	s.succeed("resume", "--tenant", "north")
	testkit.WantContains(t, s.fail(1, "unpublish", "hr"), "WIDENS", "name is clear, in place of redacted", "--confirm")
	everywhere(north, ofHR, redactedName)
	s.succeed("unpublish", "hr", "--confirm")
	everywhere(north, ofHR, inClear)

	history := s.succeed("audit", "control")
	testkit.WantEqual(t, "lines of history", strings.Count(history, "\n"), 7)
	testkit.WantContains(t, history, "rotate", "unpublish")
	testkit.WantAbsent(t, s.succeed("status"), "publish", "north")
}

func TestLiveChangeInAFleet(t *testing.T) {
	f := newFleet(t, 1)
	dir := f.peopleCatalog()
	changeLive(f.site, func() string { return f.addReplica(dir).URL })
}

func TestLiveChangeInEmbeddedMode(t *testing.T) {
	s := newSite(t, issuer.Env(), map[string]string{"SLUICE_SECRET": strings.Repeat("s", 32)})
	dir := s.peopleCatalog()
	changeLive(s, func() string { return s.serve(dir).URL })
}

func TestLiveChangeThroughATakeover(t *testing.T) {
	t.Parallel()
	s := newSite(t, issuer.Env())
	dir := s.peopleCatalog()
	holder, guest := s.serve(dir), s.serve(dir)
	s.succeed("suspend", "--subject", "south-agent")
	holder.Stop(syscall.SIGKILL)
	testkit.WantEqual(t, "at the takeover", seenBy(t, guest.URL, south, ofHR), isSuspended)
	s.succeed("publish", "strict.yaml")
	testkit.WantEqual(t, "after it", seenBy(t, guest.URL, north, ofHR), redactedName)

	guest.Stop(syscall.SIGKILL)
	s.Env["SLUICE_OLD_SECRET_FILE"], s.Env["SLUICE_SECRET"] = filepath.Join(s.StateDir(), "secret"), strings.Repeat("n", 32)
	s.succeed("rotate-secret")
	testkit.WantContains(t, s.succeed("call", dir, "sample", ofHR), redactedName)
	testkit.WantContains(t, s.fail(1, "call", dir, "sample", ofHR, "--as", "sub=south-agent"), "caller-suspended")
}

func TestLiveForgedAndReplayedEventsAreIgnored(t *testing.T) {
	f := newFleet(t, 1)
	dir := f.peopleCatalog()
	r := f.addReplica(dir)
	f.succeed("suspend", "--subject", "south-agent")
	f.succeed("resume", "--subject", "south-agent")
	f.succeed("suspend", "--subject", "south-agent")

	b := testkit.Must(bus.ConnectRemote(t.Context(), bus.Remote{URL: f.nats.URL()}, bus.Config{}))(t)
	defer b.Close()
	resume := string(testkit.Must(b.ControlMessage(t.Context(), 2))(t).Data)
	junk := []string{resume, strings.Replace(resume, `"n":2`, `"n":4`, 1), `{"body":{"v":1,"n":4,"action":"resume"}}`, "", strings.Repeat("x", 1<<20-100)}
	for _, data := range junk {
		testkit.Must(b.AppendControl(t.Context(), bus.ControlMessage{Data: []byte(data)}, nil))(t)
	}
	f.succeed("publish", "strict.yaml")
	for _, r := range []*replica{r, f.addReplica(dir)} {
		testkit.WantEqual(t, "the suspended caller", seenBy(t, r.URL, south, ofHR), isSuspended)
		testkit.WantEqual(t, "another", seenBy(t, r.URL, north, ofHR), redactedName)
		testkit.WantEqual(t, "the count", r.metric(t, "sluice_control_ignored_total"), float64(len(junk)))
		testkit.WantContains(t, r.Log(), "messages on the control stream are ignored")
	}
	testkit.WantContains(t, f.run("audit", "control").stderr, "message 4 is ignored: it is a repeat", "message 5 is ignored: it is not signed with")
}

func TestLiveControlOutlastsItsLeader(t *testing.T) {
	f := newFleet(t, 3)
	r := f.addReplica(f.peopleCatalog())
	f.succeed("suspend", "--subject", "south-agent")
	leader, copies, err := f.nats.Leader(bus.ControlStream)
	testkit.Check(t, err)
	testkit.WantEqual(t, "copies", copies, 3)
	leader.Stop()
	died := time.Now()
	time.Sleep(time.Second) // until then the last confirmation holds
	testkit.Eventually(t, "calls are answered", func() bool {
		testkit.WantAbsent(t, seenBy(t, r.URL, south, ofHR), "Ada")
		return seenBy(t, r.URL, north, ofHR) == inClear
	})
	t.Logf("answered %s after the leader died", time.Since(died))
	f.succeed("publish", "strict.yaml")
	testkit.WantEqual(t, "under the new leader", seenBy(t, r.URL, north, ofHR), redactedName)
}

func TestLiveAGatewayThatWasStoppedConfirmsFirst(t *testing.T) {
	f := newFleet(t, 1)
	r := f.addReplica(f.peopleCatalog())
	testkit.WantEqual(t, "before", seenBy(t, r.URL, south, ofHR), inClear)
	testkit.Check(t, syscall.Kill(r.PID(), syscall.SIGSTOP))
	f.succeed("suspend", "--subject", "south-agent")
	time.AfterFunc(200*time.Millisecond, func() { _ = syscall.Kill(r.PID(), syscall.SIGCONT) })
	testkit.WantEqual(t, "the call that was waiting", seenBy(t, r.URL, south, ofHR), isSuspended)
}

func TestLiveAWaitIsJudgedAgain(t *testing.T) {
	f := newFleet(t, 1)
	g := newGate(f.site, 1, "")
	urls := []string{f.addReplica(g.dir, "--wait-slice=5").URL, f.addReplica(g.dir, "--wait-slice=5").URL}
	claims, waits := []string{north, south}, make([]*nextCall, 2)
	together(2, func(i int) { waits[i] = waitingOf(t, ask(t, caller(t, urls[0], claims[i]), "sample", `{}`)).NextCall })
	g.open()
	wait := func(i int) reply { return ask(t, caller(t, urls[1], claims[i]), waits[i].Tool, string(waits[i].Args)) }

	f.succeed("suspend", "--tenant", "south")
	testkit.WantEqual(t, "a suspended caller's wait", wait(1).Reason, "caller-suspended")
	contract := string(testkit.Must(os.ReadFile(filepath.Join(f.Dir, "orders.fluid.yaml")))(t))
	f.succeed("publish", f.write("next.yaml", contract+"  policy: {privacy: {masking: [{column: filler, strategy: mask}]}}\n"))
	testkit.WantContains(t, wait(0).text, "ResultUnavailable", "The contract has changed")
}

func TestLiveAWaitIsNotAnsweredUnderAReplacedMeasure(t *testing.T) {
	s := newSite(t, issuer.Env())
	g := newGate(s, 3, "semantics: {measures: [{name: m, agg: sum, expr: id}]}")
	client := caller(t, s.serve(g.dir, patient).URL, north)
	next := pendingCall(t, ask(t, client, "query", `{"measure":"m"}`))
	g.open()
	contract := string(testkit.Must(os.ReadFile(filepath.Join(s.Dir, "orders.fluid.yaml")))(t))
	s.succeed("publish", "--confirm", s.write("next.yaml", strings.Replace(contract, "agg: sum", "agg: max", 1)))
	testkit.WantContains(t, ask(t, client, next.Tool, string(next.Args)).text, "ResultUnavailable", "The contract has changed")
}

func TestLiveAFirstEventUnderAnotherSecretLocksNobodyOut(t *testing.T) {
	t.Parallel()
	const variable = "SLUICE_SECRET"
	one, other := strings.Repeat("1", 32), strings.Repeat("2", 32)
	for _, c := range []struct{ earlier, gateway, command string }{{"", "", one}, {one, one, ""}, {"", one, ""}, {one, other, one}} {
		s := newSite(t, issuer.Env(), map[string]string{variable: c.earlier})
		dir := s.peopleCatalog()
		s.succeed("call", dir, "sample", ofHR)
		s.Env[variable] = c.gateway
		url := s.serve(dir).URL
		s.Env[variable] = c.command
		testkit.WantContains(t, s.fail(2, "suspend", "--tenant", "north"), "is used with another secret", "--nats")
		s.succeed("call", dir, "sample", ofHR)
		testkit.WantContains(t, s.fail(2, "suspend", "--tenant", "north"), "is used with another secret")
		s.Env[variable] = c.gateway
		s.succeed("suspend", "--tenant", "south")
		testkit.WantEqual(t, "north's rows", seenBy(t, url, north, ofHR), inClear)
		testkit.WantEqual(t, "south's", seenBy(t, url, south, ofHR), isSuspended)
	}
}

func TestLivePublishingToAnEmptyDirectory(t *testing.T) {
	t.Parallel()
	s := newSite(t, issuer.Env(), map[string]string{"TABLE": "public-name", "PASSWORD": "hunter2"})
	dir := filepath.Dir(s.write("catalog/people.csv", "name\nAda\n"))
	open := s.serve(dir, "--readable-paths", dir, "--published-env", "TABLE", "--deny-models", "bad")
	shut := s.serve(dir)
	const good = `{"sub":"a","model":"good"}`

	large := s.write("large.yaml", staff("hr", "", "description: "+strings.Repeat("long ", 500_000)))
	testkit.WantContains(t, s.fail(1, "publish", large), "WIDENS", "newly served", "--readable-paths")
	s.succeed("publish", large, "--confirm")
	testkit.WantEqual(t, "with --readable-paths", seenBy(t, open.URL, good, ofHR), inClear)
	testkit.WantEqual(t, "its port", seenBy(t, open.URL+"/hr/people", good, `{}`), inClear)
	testkit.WantContains(t, seenBy(t, open.URL+"/hr/people", `{"sub":"a","model":"bad"}`, `{}`), "in-deniedModels")
	testkit.WantEqual(t, "without", seenBy(t, shut.URL, good, ofHR), "QueryValidationError")
	testkit.WantContains(t, shut.Log(), "hr/people is left out", "--readable-paths")

	describe := func(location string) string {
		s.succeed("publish", "--confirm", s.write("env.yaml", strings.Replace(staff("hr", "", ""), "path: people.csv", location, 1)))
		return ask(t, caller(t, open.URL, good), "describe", ofHR).text + seenBy(t, open.URL, good, ofHR)
	}
	testkit.WantContains(t, describe(`path: people.csv, table: "{{ env.TABLE }}"`), "public-name")
	testkit.WantAbsent(t, describe(`path: people.csv, table: "{{ env.PASSWORD }}"`), "hunter2", "Ada")
	testkit.WantContains(t, open.Log(), "reads the variable PASSWORD")
	s.write("private.csv", "name\nEve\n")
	testkit.WantAbsent(t, describe(`path: ../private.csv`), "Eve")
}

func TestLivePortsRetirementAndList(t *testing.T) {
	t.Parallel()
	s := newSite(t, issuer.Env())
	dir := s.peopleCatalog()
	file := filepath.Join(dir, "hr.fluid.yaml")
	s.write("catalog/broken.fluid.yaml", "exposes: [")
	listed := s.run("list", dir)
	testkit.WantContains(t, listed.stdout, "PRODUCT", file)
	testkit.WantContains(t, listed.stderr, "a contract is left out", "broken.fluid.yaml")
	if _, err := os.Stat(s.StateDir()); err == nil {
		t.Error("list made a state directory")
	}
	testkit.WantContains(t, s.fail(1, "publish", "strict.yaml"), "no running gateway", "--confirm")

	port, catalog := s.serve(file).URL, s.serve(dir).URL
	s.succeed("publish", "--confirm", s.write("other.yaml", staff("other", "", "")))
	testkit.WantEqual(t, "a port after another contract's publication", seenBy(t, port, north, `{}`), inClear)
	s.succeed("publish", "strict.yaml")
	testkit.WantEqual(t, "a port after its own", seenBy(t, port, north, `{}`), redactedName)

	testkit.WantContains(t, s.fail(1, "retire", "hr/peeple"), `did you mean "hr/people"`)
	s.succeed("retire", "hr/people")
	testkit.WantAbsent(t, seenBy(t, port, north, `{}`)+seenBy(t, catalog, north, ofHR), "name")
	testkit.WantContains(t, compact(t, s.succeed("list", dir, "--json")),
		`"hasMcpOverrides":false,"productId":"hr","origin":"published","file":"`+file+`"`, `"retired":true`, `"productId":"other"`)
	testkit.WantContains(t, s.succeed("list", file), "RETIRED; published")
	s.fail(1, "resume", "hr")
	s.succeed("resume", "hr/people")
	testkit.WantEqual(t, "after resuming", seenBy(t, port, north, `{}`), redactedName)

	for _, args := range [][]string{{}, {"--model", ""}, {"--model", "a", "--model", "b"}, {"--model", "a", "--tenant", "b"}, {"--model", "gpt-*"}} {
		s.fail(2, append([]string{"suspend"}, args...)...)
	}
}

func TestLiveAPublishedPseudonymNeedsTheFleetsKey(t *testing.T) {
	f := newFleet(t, 1)
	r := f.addReplica(f.peopleCatalog())
	f.succeed("publish", f.write("hashed.yaml", staff("hr", "", "policy: {privacy: {masking: [{column: name, strategy: hash}]}}")))
	testkit.WantEqual(t, "the answer", seenBy(t, r.URL, north, ofHR), "QueryValidationError")
	testkit.WantEqual(t, "the alarm", r.metric(t, "sluice_contract_faults"), 1)
	testkit.WantContains(t, r.Log(), "SLUICE_PSEUDONYM_KEY")
}

func TestLiveConcurrentCommandsAllTakeEffect(t *testing.T) {
	f := newFleet(t, 1)
	r := f.addReplica(f.peopleCatalog())
	together(8, func(i int) {
		testkit.WantEqual(t, "exit code", f.run("suspend", "--model", fmt.Sprint("m", i)).code, 0)
	})
	for i := range 8 {
		testkit.WantEqual(t, "a model", seenBy(t, r.URL, fmt.Sprintf(`{"sub":"a","model":"m%d"}`, i), ofHR), isSuspended)
	}
	testkit.WantEqual(t, "false alarms", r.metric(t, "sluice_control_ignored_total"), 0)
}

func TestLiveFilesReload(t *testing.T) {
	t.Parallel()
	s := newSite(t, issuer.Env())
	dir := s.peopleCatalog()
	r := &replica{ports: servers.Backend{AdminPort: testkit.Must(servers.FreePort())(t)}}
	r.Gateway = s.serve(dir, "--admin-addr", servers.Address(r.ports.AdminPort))
	port := s.serve(filepath.Join(dir, "hr.fluid.yaml")).URL
	becomes := func(url, args, want string) {
		t.Helper()
		testkit.Eventually(t, "the answer is "+want, func() bool { return seenBy(t, url, north, args) == want })
	}

	underLoad(t, []string{r.URL}, func() {
		testkit.Check(t, os.Rename(filepath.Join(s.Dir, "strict.yaml"), filepath.Join(dir, "hr.fluid.yaml")))
		becomes(r.URL, ofHR, redactedName)
		becomes(port, `{}`, redactedName)
		s.write("catalog/hr.fluid.yaml", staff("hr", "", "policy: {agentPolicy: {alowedModels: [a]}}"))
		testkit.Eventually(t, "the alarm is raised", func() bool { return r.metric(t, "sluice_contract_faults") == 1 })
	})
	testkit.WantContains(t, r.Log(), "keeps its last good policy", "alowedModels")
	testkit.WantEqual(t, "after a broken edit", seenBy(t, r.URL, north, ofHR), redactedName)

	s.write("catalog/new.fluid.yaml", staff("new", "", "policy: {agentPolicy: {canStore: false}}"))
	testkit.Check(t, os.Remove(filepath.Join(dir, "hr.fluid.yaml")))
	becomes(r.URL, `{"expose":"new.people"}`, inClear)
	becomes(r.URL, ofHR, "QueryValidationError")
	testkit.Eventually(t, "the port serves nothing", func() bool { return !strings.Contains(seenBy(t, port, north, `{}`), "name") })
	testkit.Eventually(t, "the alarm ends", func() bool { return r.metric(t, "sluice_contract_faults") == 0 })
	testkit.WantContains(t, r.Log(), "canStore")
}

func TestLiveALargeCatalogsNoticesStayShort(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dir := s.peopleCatalog()
	for i := range 200 {
		s.write(fmt.Sprintf("catalog/%d.fluid.yaml", i), staff(fmt.Sprint("p", i), "", "policy: {agentPolicy: {canStore: false, allowedModels: [a]}}"))
	}
	log := s.serve(dir).Log()
	testkit.WantContains(t, log, "serving 201 exposes", "canStore", "self-declared", "and 199 more like it")
	if lines := strings.Count(log, "\n"); lines > 10 {
		t.Errorf("%d lines:\n%.3000s", lines, log)
	}
}

func TestLiveExplainShowsThePolicyOfTheTime(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dir := s.peopleCatalog()
	var names []string
	for i := range 20_000 { // a policy that takes several records
		names = append(names, fmt.Sprint("model-number-", i))
	}
	s.write("catalog/hr.fluid.yaml", staff("hr", "", "policy: {agentPolicy: {deniedModels: ["+strings.Join(names, ",")+"]}}"))
	s.succeed("call", dir, "sample", ofHR, "--as", "model=a")
	s.write("catalog/hr.fluid.yaml", staff("hr", asPII, ""))
	s.succeed("call", dir, "sample", ofHR)
	calls := s.calls()

	first := s.succeed("audit", "explain", calls[0].RequestID)
	testkit.WantContains(t, first, "not withheld", "Policy of hr/people", calls[0].ContractDigest, `"treatment": "clear"`, "model-number-19999")
	kept := filepath.Join(s.StateDir(), "audit")
	second := compact(t, s.succeed("audit", "explain", calls[1].RequestID, kept, "--json"))
	testkit.WantContains(t, second, `"withheld":false`, `"treatment":"redacted"`, `"requestId":"`+calls[1].RequestID)
	testkit.WantContains(t, s.fail(1, "audit", "explain", "nothing"), "has no call")

	// In a copy of the archive the answer is noted as withheld, and the policy is altered.
	var copied, note string
	for line, err := range archive.Lines(kept) {
		testkit.Check(t, err)
		text := strings.Replace(string(line), `"treatment":"redacted"`, `"treatment":"hidden"`, 1) + "\n"
		if copied += text; strings.Contains(text, calls[1].RequestID) {
			note = `{"event":"answer_withheld"` + text[strings.Index(text, `,"timestamp_utc"`):strings.Index(text, `"payload":`)] +
				`"payload":{"requestId":"` + calls[1].RequestID + `","reason":"TokenBudgetExceeded"}` + text[strings.LastIndex(text, `,"ledger":`):]
		}
	}
	segment := strings.TrimSuffix(filepath.Base(testkit.Must(filepath.Glob(kept + "/*.ndjson*"))(t)[0]), ".gz")
	altered := s.fail(1, "audit", "explain", calls[1].RequestID, filepath.Dir(s.write("copy/"+segment, copied+note)))
	testkit.WantContains(t, altered, "The answer was withheld: TokenBudgetExceeded", "is not as it was")
	testkit.WantAbsent(t, altered, `"hidden"`)
}
