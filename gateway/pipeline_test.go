package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/dialect"
	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/limiter"
)

// stage stands in for everything around the pipeline. It notes each step, and
// fails or refuses those that a test names.
type stage struct {
	limiter.Limiter
	drivers.Driver
	fails, refuses string
	run            func() (Answer, error)
	// running is the context of the run.
	running context.Context

	mu      sync.Mutex
	steps   []string
	records []*ledger.Access
}

const secretText = "the engine said CANARY"

func (s *stage) step(name string) (limiter.Verdict, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steps = append(s.steps, name)
	if name == s.fails {
		return limiter.Verdict{}, errors.New(secretText)
	}
	return limiter.Verdict{Admitted: name != s.refuses, BreakerOpen: name == "check", RetryAfter: time.Millisecond}, nil
}

func (s *stage) do(name string) error { _, err := s.step(name); return err }

func (s *stage) Take(context.Context, []limiter.Rate) (limiter.Verdict, error) { return s.step("rate") }

func (s *stage) Check(context.Context, limiter.Breaker, []limiter.Budget, int64) (limiter.Verdict, error) {
	return s.step("check")
}

func (s *stage) Report(_ context.Context, _ limiter.Breaker, _ limiter.Verdict, o limiter.Outcome) error {
	return s.do([]string{"unknown", "healthy", "outage"}[o])
}

func (s *stage) Charge(context.Context, []limiter.Charge) (limiter.Verdict, error) {
	return s.step("charge")
}

func (s *stage) Confirm(context.Context, []limiter.Charge, limiter.Verdict) (limiter.Verdict, error) {
	return s.step("confirm")
}

func (s *stage) Refund(context.Context, []limiter.Charge, limiter.Verdict) error {
	return s.do("refund")
}

func (s *stage) Access(ctx context.Context, record *ledger.Access) error {
	s.mu.Lock()
	s.records = append(s.records, record)
	s.mu.Unlock()
	return errors.Join(ctx.Err(), s.do("record"))
}

func (s *stage) Policy(context.Context, string, json.RawMessage) error { return nil }
func (s *stage) Withheld(context.Context, string, string) error        { return s.do("withheld") }

func (s *stage) Table(context.Context, *drivers.Source) (*drivers.Table, error) {
	return &drivers.Table{Columns: []string{"id"}}, nil
}

type uncontrolled struct{}

func (uncontrolled) Confirm(context.Context) error { return nil }
func (uncontrolled) Suspended(_, name string) bool { return name == "runaway" }

func (s *stage) gateway(t *testing.T) *Gateway {
	path := filepath.Join(t.TempDir(), "c.fluid.yaml")
	must(t, os.WriteFile(path, []byte(`{fluidVersion: 0.7.6, id: p, exposes: [{exposeId: e, binding: {platform: other, format: other}, contract: {},
		policy: {agentPolicy: {allowedModels: [good, runaway], maxTokensPerDay: 1000, maxTokensPerRequest: 100}}}]}`), 0o600))
	product, err := contracts.Load(path, contracts.Options{})
	must(t, err)
	engines, err := drivers.NewRegistry(drivers.Engine{
		Dialect: dialect.Postgres, Platform: "other", Formats: []string{"other"},
		Locate: func(*contracts.Expose, contracts.Binding, drivers.Settings) (drivers.Source, error) {
			return drivers.Source{}, nil
		},
		Open: func(drivers.Source, drivers.Settings) (drivers.Driver, error) { return s, nil },
	})
	must(t, err)
	tool := Tool{ToolInfo: ToolInfo{Name: "read"}, ReadsRows: true, Plan: func(*Call, json.RawMessage) (Plan, error) {
		return Plan{Run: func(ctx context.Context, _ *Grant) (Answer, error) {
			s.mu.Lock()
			s.running = ctx
			s.mu.Unlock()
			if err := s.do("run"); err != nil || s.run == nil {
				return Answer{Text: []byte(`{"rows":"data"}`)}, err
			}
			return s.run()
		}}, s.do("plan")
	}}
	g, err := New(Config{
		Surface: func(*Catalog) Surface { return Surface{Tools: []Tool{tool}} }, Control: uncontrolled{}, Ledger: s, Limiter: s,
		Rate: limiter.Rate{Limit: 1, Window: time.Second}, Breaker: limiter.Breaker{Threshold: 1}, Timeout: time.Minute, Log: slog.New(slog.DiscardHandler),
	}, NewConnections(engines, drivers.Settings{}, nil).Port(product.Exposes[0]))
	must(t, err)
	return g
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(ctx context.Context, g *Gateway, model string) Result {
	caller := &Caller{Caller: contracts.NewCaller(contracts.Declared, map[string][]string{"model": {model}})}
	return g.Service().CallTool(ctx, Request{Caller: caller, Name: "read"})
}

func TestEachStageStopsThoseAfterIt(t *testing.T) {
	const untilRun = "rate plan check run "
	returning := func(text string, err error) func() (Answer, error) {
		return func() (Answer, error) { return Answer{Text: []byte(text)}, err }
	}
	for name, c := range map[string]struct {
		stage *stage
		model string
		steps string
		code  Code
	}{
		"an answer":                    {&stage{}, "good", untilRun + "healthy charge record confirm", ""},
		"the rate is used up":          {&stage{refuses: "rate"}, "good", "rate record", RateLimitExceeded},
		"the limiter is down":          {&stage{fails: "rate"}, "good", "rate record", LimiterUnavailable},
		"a denial hides a bad plan":    {&stage{fails: "plan"}, "bad", "rate plan record", AgentPolicyDenied},
		"a suspension":                 {&stage{}, "runaway", "rate plan record", AgentPolicyDenied},
		"the breaker is open":          {&stage{refuses: "check"}, "good", "rate plan check record", CircuitOpen},
		"an outage":                    {&stage{run: returning("", drivers.ErrClosed)}, "good", untilRun + "outage record", EngineUnavailable},
		"a slow query":                 {&stage{run: returning("", drivers.ErrTimeout)}, "good", untilRun + "unknown record", QueryTimeout},
		"a bad query":                  {&stage{run: returning("", drivers.ErrNotSelect)}, "good", untilRun + "healthy record", QueryValidationError},
		"an error of no known type":    {&stage{fails: "run"}, "good", untilRun + "unknown record", InternalError},
		"a panic":                      {&stage{run: func() (Answer, error) { panic(secretText) }}, "good", untilRun + "unknown record", InternalError},
		"an answer at the cap":         {&stage{run: returning(strings.Repeat("x", 403), nil)}, "good", untilRun + "healthy charge record confirm", ""},
		"an answer past it":            {&stage{run: returning(strings.Repeat("data", 101), nil)}, "good", untilRun + "healthy record", TokenBudgetExceeded},
		"the budget is spent":          {&stage{refuses: "charge"}, "good", untilRun + "healthy charge record", TokenBudgetExceeded},
		"a charge is not acknowledged": {&stage{fails: "charge"}, "good", untilRun + "healthy charge record", LimiterUnavailable},
		"the ledger is down":           {&stage{fails: "record"}, "good", untilRun + "healthy charge record refund", AuditUnavailable},
		"a rebuilt budget is spent":    {&stage{refuses: "confirm"}, "good", untilRun + "healthy charge record confirm withheld", TokenBudgetExceeded},
		"a charge cannot be checked":   {&stage{fails: "confirm"}, "good", untilRun + "healthy charge record confirm withheld", LimiterUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			result := read(t.Context(), c.stage.gateway(t), c.model)
			if got := strings.Join(c.stage.steps, " "); got != c.steps {
				t.Errorf("steps:\n got %s\nwant %s", got, c.steps)
			}
			if result.IsError != (c.code != "") {
				t.Fatalf("got %s", result.Text)
			} else if !result.IsError {
				return
			}
			var refusal Refusal
			must(t, json.Unmarshal(result.Text, &refusal))
			if refusal.Code != c.code || len(refusal.Instructions) == 0 || refusal.RequestID != c.stage.records[0].RequestID ||
				strings.Contains(string(result.Text), "CANARY") || strings.Contains(string(result.Text), `"data"`) {
				t.Errorf("want a whole %s and nothing more, got %s", c.code, result.Text)
			}
		})
	}
}

func TestACallerWhoLeftIsRecordedAndNotCharged(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	s := &stage{run: func() (Answer, error) { leave(); return Answer{Text: []byte("{}")}, nil }}
	read(ctx, s.gateway(t), "good")
	if got := strings.Join(s.steps, " ") + " " + s.records[0].Reason; got != "rate plan check run healthy record Cancelled" {
		t.Error(got)
	}
}

func TestAFloodOfRefusalsIsFoldedAndCounted(t *testing.T) {
	for name, c := range map[string]struct {
		refuse func(*Gateway, int)
		// most is how many records a period may have.
		most int
	}{
		"one caller's rate": {func(g *Gateway, _ int) { read(context.Background(), g, "good") }, floodAllowance + 1},
		"many addresses' bad tokens": {func(g *Gateway, i int) {
			g.Service().RecordAuthFailure(context.Background(), AuthJWT, Origin{Address: fmt.Sprint(i)}, "invalid-bearer-token")
		}, floodCallers + floodAllowance + 1},
	} {
		const flood = 5000
		s := &stage{refuses: "rate"}
		g, started := s.gateway(t), time.Now()
		for i := range flood {
			c.refuse(g, i)
		}
		g.Close()
		var counted int64
		for _, record := range s.records {
			counted += max(1, record.Count)
		}
		if periods := 1 + int(time.Since(started)/floodPeriod); counted != flood || len(s.records) > periods*c.most {
			t.Errorf("%s: %d refusals are counted in %d records, over %d periods", name, counted, len(s.records), periods)
		}
	}
}

func TestARunSeesAtOnceThatItsCallerHasLeft(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	s := &stage{}
	s.run = func() (Answer, error) {
		leave()
		return Answer{Text: []byte("{}")}, s.running.Err()
	}
	read(ctx, s.gateway(t), "good")
	if steps := strings.Join(s.steps, " "); steps != "rate plan check run unknown record" {
		t.Errorf("the steps were %s", steps)
	}
}
