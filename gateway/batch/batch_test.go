package batch_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/drivertest"
	"github.com/sluice/sluice/drivers/postgres"
	"github.com/sluice/sluice/gateway/batch"
	"github.com/sluice/sluice/integration/servers"
	"github.com/sluice/sluice/limiter/queue"
)

var server *servers.Postgres

func TestMain(m *testing.M) {
	var err error
	if server, err = servers.StartPostgres(); err == nil {
		err = server.Exec("CREATE ROLE north; CREATE ROLE south; GRANT north, south TO " + servers.PostgresUser)
	}
	if err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := server.Close(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

const slots, callers = 4, 24

// engine is a real Postgres behind a queue, which counts what reaches it.
type engine struct {
	drivers.Driver
	batches batch.Batches
	queue   *queue.Queue
	// odd are the arguments that a test wants to see inside a batch.
	odd               string
	shared, sharedOdd atomic.Int64
	held              atomic.Int64
}

func newEngine(t *testing.T, env map[string]string) *engine {
	t.Helper()
	settings := drivers.Settings{Concurrency: slots, LookupEnv: func(name string) (string, bool) { return env[name], env[name] != "" }}
	binding := contracts.Binding{Location: map[string]string{"database": servers.PostgresDatabase}}
	d, err := postgres.Engine().Open(drivers.Source{Binding: binding}, settings)
	if err != nil {
		t.Fatal(err)
	}
	e := &engine{Driver: d, queue: queue.New(slots, 1000)}
	t.Cleanup(func() {
		if d.Close(); e.held.Load() != 0 {
			t.Errorf("%d slots are still held", e.held.Load())
		}
	})
	return e
}

func (e *engine) QueryEach(ctx context.Context, stmt drivers.Statement, each [][]string) (drivers.BatchRows, error) {
	e.shared.Add(int64(len(each)))
	for _, args := range each {
		if args[0] == e.odd {
			e.sharedOdd.Add(1)
		}
	}
	return e.Driver.(drivers.Batcher).QueryEach(ctx, stmt, each)
}

// caller is a Driver as one call sees it.
type caller struct {
	*engine
	holds bool
}

func (c *caller) Acquire(ctx context.Context) error {
	err := c.queue.Acquire(ctx, "")
	if c.holds = err == nil; c.holds {
		c.held.Add(1)
	}
	return err
}

func (c *caller) Release() {
	if c.holds {
		c.holds = false
		c.held.Add(-1)
		c.queue.Release()
	}
}

func (c *caller) Query(ctx context.Context, stmt drivers.Statement) (drivers.Rows, error) {
	if err := c.Acquire(ctx); err != nil {
		return nil, err
	}
	return c.batches.Query(ctx, c.engine, stmt, c)
}

func (e *engine) read(ctx context.Context, stmt drivers.Statement) (string, error) {
	c := &caller{engine: e}
	defer c.Release()
	return drivertest.Read(ctx, c, stmt)
}

// crowd makes calls from many goroutines until it has seen enough. Each must end as it does alone.
func (e *engine) crowd(t *testing.T, statement func(caller int) drivers.Statement, enough func() bool) {
	t.Helper()
	var all sync.WaitGroup
	deadline := time.Now().Add(time.Minute)
	for i := range callers {
		all.Go(func() {
			stmt := statement(i)
			want, wantErr := drivertest.Read(t.Context(), e.Driver, stmt)
			for !enough() && !t.Failed() && time.Now().Before(deadline) {
				if got, err := e.read(t.Context(), stmt); got != want || fmt.Sprint(err) != fmt.Sprint(wantErr) {
					t.Errorf("%v got %.200s, %v; alone it gets %.200s, %v", stmt.Args, got, err, want, wantErr)
				}
			}
		})
	}
	if all.Wait(); !enough() && !t.Failed() {
		t.Errorf("too few calls shared a batch: %d, of them %d odd", e.shared.Load(), e.sharedOdd.Load())
	}
}

func TestEachCallGetsItsOwnRowsAndRole(t *testing.T) {
	pooler, err := servers.StartPgBouncer(server)
	if err != nil {
		t.Fatal(err)
	}
	defer pooler.Close()
	for name, c := range map[string]struct {
		env    map[string]string
		shared int64
	}{
		"direct": {server.Env(), 500},
		"pooled": {pooler.Env(), 50}, // nothing stays prepared there, so small batches are dear and often rest
	} {
		t.Run(name, func(t *testing.T) {
			e := newEngine(t, c.env)
			e.crowd(t, func(i int) drivers.Statement {
				return drivers.Statement{
					SQL:  "SELECT $1::text AS who, current_user::text AS role, nullif(n, 2) AS n FROM generate_series(1, $2::int) n",
					Args: []string{"caller " + strconv.Itoa(i), strconv.Itoa(i % 5)}, Role: []string{"", "north", "south"}[i%3], Untrusted: i%4 == 0,
				}
			}, func() bool { return e.shared.Load() > c.shared })
		})
	}
}

func TestAnOddRunChangesNothingForTheOthers(t *testing.T) {
	for name, c := range map[string]struct{ sql, usual, odd string }{
		"an error":                   {"SELECT 10 / $1::int", "5", "0"},
		"an error after some rows":   {"SELECT 10 / (n - $1::int) FROM generate_series(1, 3) n", "9", "3"},
		"an argument that is no fit": {"SELECT $1::date", "2024-01-02", "2024-01-02 03:04:05"},
		"a slow run":                 {"SELECT 1 WHERE $1::float8 = 0 OR pg_sleep($1::float8)::text = ''", "0", "0.3"},
		"a large result":             {"SELECT repeat('x', 1000) FROM generate_series(1, $1::int)", "1", "3000"},
		"a row past the limit":       {"SELECT repeat('x', $1::int)", "1", "5000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEngine(t, server.Env())
			e.odd = c.odd
			e.crowd(t, func(i int) drivers.Statement {
				stmt := drivers.Statement{SQL: c.sql, Args: []string{c.usual}, MaxRowBytes: 2000, Timeout: time.Minute}
				if i == 0 {
					stmt.Args = []string{c.odd}
				}
				return stmt
			}, func() bool { return e.sharedOdd.Load() > 0 })
		})
	}
}

func TestACallThatLeavesTakesNothingFromTheOthers(t *testing.T) {
	e := newEngine(t, server.Env())
	e.odd = "leaves"
	statement := func(i int) drivers.Statement {
		return drivers.Statement{SQL: "SELECT $1::text", Args: []string{strconv.Itoa(i)}}
	}
	leaving, stop := context.WithCancel(t.Context())
	var leaver sync.WaitGroup
	leaver.Go(func() {
		for n := 0; leaving.Err() == nil; n++ {
			ctx, cancel := context.WithTimeout(leaving, time.Duration(n%20)*100*time.Microsecond)
			stmt := statement(0)
			stmt.Args = []string{e.odd}
			if got, err := e.read(ctx, stmt); err == nil && !strings.Contains(got, e.odd) {
				t.Errorf("the one who leaves got %s", got)
			}
			cancel()
		}
	})
	e.crowd(t, statement, func() bool { return e.sharedOdd.Load() > 20 })
	stop()
	leaver.Wait()
}

func TestADearStatementRunsAlone(t *testing.T) {
	e := newEngine(t, server.Env())
	var calls atomic.Int64
	e.crowd(t, func(int) drivers.Statement {
		return drivers.Statement{SQL: "SELECT $1::int WHERE pg_sleep(0.025)::text = ''", Args: []string{"1"}}
	}, func() bool { return calls.Add(1) > 3*callers })
	if e.shared.Load() > 0 {
		t.Errorf("%d runs of 25 ms waited for each other", e.shared.Load())
	}
}
