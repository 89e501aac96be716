package duckdb_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/drivertest"
	"github.com/sluice/sluice/drivers/duckdb"
)

const (
	memoryCap = 192 << 20
	// slow ignores an interrupt for minutes.
	slow = "SELECT levenshtein(repeat('a', 400000 + n), repeat('b', 400000)) FROM {t}"
)

// small is a product with two small children, and a table of one row.
type small struct {
	*product
	table string
}

func newSmall(t *testing.T) *small {
	p := newProductIn(t, map[string]string{
		"SLUICE_DUCKDB_PROCESSES": "2", "SLUICE_DUCKDB_MEMORY_MB": strconv.Itoa(memoryCap >> 20),
	}, nil)
	p.write("a.csv", "n\n1\n")
	return &small{p, p.name("a.csv", "n int")}
}

func (s *small) statement(sql string, timeout time.Duration) drivers.Statement {
	return drivers.Statement{SQL: strings.ReplaceAll(sql, "{t}", s.table), Timeout: timeout, MaxRowBytes: 1 << 20, Untrusted: true}
}

func (s *small) read(sql string, timeout time.Duration) (string, error) {
	return drivertest.Read(s.t.Context(), s, s.statement(sql, timeout))
}

func (s *small) serves() {
	s.t.Helper()
	drivertest.Expect(s.t, s, "1", "SELECT n FROM "+s.table)
	drivertest.Expect(s.t, drivertest.Untrusted{Driver: s}, "1", "SELECT n FROM "+s.table)
}

// children are the folders in /proc of the processes that work in the product's temporary folder.
func (s *small) children() (found []string) {
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range all {
		if cwd, _ := os.Readlink(dir + "/cwd"); strings.HasPrefix(cwd, s.settings.TempDir) {
			found = append(found, dir)
		}
	}
	return found
}

// memory reads a size from a process's status, in bytes. It is zero for one that has ended.
func memory(dir, key string) int {
	status, _ := os.ReadFile(dir + "/status")
	_, rest, _ := strings.Cut(string(status), key+":")
	size, _, _ := strings.Cut(rest, "kB")
	kilobytes, _ := strconv.Atoi(strings.TrimSpace(size))
	return kilobytes << 10
}

func doublingPlan(steps int) string {
	sql := "WITH c0 AS (SELECT n FROM {t})"
	for i := range steps {
		sql += fmt.Sprintf(", c%d AS NOT MATERIALIZED (SELECT a.n FROM c%[2]d a, c%[2]d b)", i+1, i)
	}
	return fmt.Sprintf("%s SELECT n FROM c%d", sql, steps)
}

func TestAGreedyStatementFailsAlone(t *testing.T) {
	s := newSmall(t)
	s.serves()
	before := memory("/proc/self", "RssAnon")
	for name, sql := range map[string]string{
		"repeat":     "SELECT strlen(repeat('xy', 200000000 * n)) FROM {t}",
		"huge":       "SELECT strlen(repeat('xy', 2000000000 * n)) FROM {t}",
		"folded":     "SELECT strlen(repeat('xy', 500000000))",
		"lpad":       "SELECT strlen(lpad('x', 900000000 * n::int, 'y')) FROM {t}",
		"printf":     "SELECT strlen(printf('%900000000d', n)) FROM {t}",
		"range":      "SELECT len(range(200000000 * n)) FROM {t}",
		"replace":    "SELECT strlen(" + strings.Repeat("replace(", 9) + "n::text" + strings.Repeat(", '1', '1111111111')", 9) + ") FROM {t}",
		"doubling":   "WITH RECURSIVE r(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT max(strlen(s)) FROM r",
		"recursion":  "WITH RECURSIVE r(i) AS (SELECT * FROM range(100000) UNION SELECT i + 100000 FROM r) SELECT count(*) FROM r",
		"string_agg": "SELECT strlen(string_agg(repeat('x', 1000) || range, ',')) FROM range(2000000)",
		"list":       "SELECT len(list(range)) FROM range(200000000)",
		"median":     "SELECT median(range) FROM range(200000000)",
	} {
		t.Run(name, func(t *testing.T) {
			var other sync.WaitGroup
			other.Go(s.serves)
			_, err := s.read(sql, time.Minute)
			drivertest.ExpectError(t, err, drivers.TooLarge)
			other.Wait()
			s.serves()
		})
	}
	if grown := memory("/proc/self", "RssAnon") - before; grown > 64<<20 {
		t.Errorf("this process grew by %d MiB", grown>>20)
	}
}

func TestAStubbornStatementIsStopped(t *testing.T) {
	for name, sql := range map[string]string{
		"levenshtein": slow,
		"regex":       "SELECT regexp_matches(string_agg(md5(range::text), ''), '[0-7].{1000}[0-7].{1000}[x-z]') FROM range(400000)",
		"planning":    doublingPlan(24),
		"recursion":   "WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i FROM r) SELECT count(*) FROM r",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSmall(t)
			s.serves()
			warm := s.children()
			if _, err := s.read(sql, 300*time.Millisecond); !drivers.HasClass(err, drivers.TooLarge) {
				drivertest.ExpectError(t, err, drivers.Timeout)
			}
			s.awaitAnEnd(warm)
			s.serves()
		})
	}
}

func TestAnEstimateIsContainedToo(t *testing.T) {
	s := newSmall(t)
	if _, err := s.Driver.(drivers.Estimator).Estimate(t.Context(), s.statement(doublingPlan(24), 300*time.Millisecond)); !drivers.HasClass(err, drivers.TooLarge) {
		drivertest.ExpectError(t, err, drivers.Timeout)
	}
	s.serves()
}

func (s *small) awaitAnEnd(children []string) {
	s.t.Helper()
	drivertest.Eventually(s.t, "the child has ended", func() bool {
		for _, dir := range children {
			if _, err := os.Stat(dir); err != nil {
				return true
			}
		}
		return false
	})
}

func TestChildrenAreFewAndKnowNoSecret(t *testing.T) {
	t.Setenv("SLUICE_SECRET", "CANARY")
	s := newSmall(t)
	ctx, abandon := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for range 5 {
		callers.Go(func() {
			if _, err := drivertest.Read(ctx, s, s.statement(slow, 0)); !errors.Is(err, context.Canceled) {
				t.Errorf("an abandoned statement gave %v", err)
			}
		})
	}
	drivertest.Eventually(t, "two children run", func() bool { return len(s.children()) >= 2 })
	_, err := s.read("SELECT 1", 300*time.Millisecond)
	drivertest.ExpectError(t, err, drivers.Timeout) // it waited for a child
	drivertest.Expect(t, s, "1", "SELECT n FROM "+s.table)
	children := s.children()
	for _, dir := range children {
		if env, err := os.ReadFile(dir + "/environ"); err != nil || len(env) > 0 || len(children) != 2 {
			t.Errorf("one of %d children has an environment of %d bytes (error: %v)", len(children), len(env), err)
		}
	}
	abandon()
	callers.Wait()
	s.serves()
	s.must(s.Close())
	if left := s.children(); len(left) > 0 {
		t.Errorf("%q outlived the driver", left)
	}
}

func TestAChildIsKeptOnlyWhileItIsSound(t *testing.T) {
	s := newSmall(t)
	s.serves()
	first := s.children()
	_, err := s.read("SELECT absent", 0)
	drivertest.ExpectError(t, err, drivers.Invalid)
	s.serves()
	if now := s.children(); len(now) != 1 || now[0] != first[0] {
		t.Fatalf("the children were %q and are %q", first, now)
	}

	pid, _ := strconv.Atoi(filepath.Base(first[0]))
	s.must(syscall.Kill(pid, syscall.SIGKILL))
	drivertest.Eventually(t, "its folder is deleted", func() bool {
		left, _ := filepath.Glob(filepath.Join(s.settings.TempDir, "*", "child*"))
		return len(left) == 0
	})
	s.serves()

	second := s.children()
	rows, err := s.Query(t.Context(), s.statement("SELECT * FROM range(1000000000000)", 0))
	s.must(err)
	rows.Close()
	s.awaitAnEnd(second)
	s.serves()
}

func TestWorkSpillsUpToItsCap(t *testing.T) {
	s := newSmall(t)
	const grouped = "SELECT count(*) FROM (SELECT DISTINCT range, -range FROM range(8000000))"
	if got, err := s.read(grouped, 0); err != nil || got != "8000000" {
		t.Errorf("got %s (error: %v)", got, err)
	}
	cramped := newProductIn(t, map[string]string{"SLUICE_DUCKDB_MEMORY_MB": strconv.Itoa(memoryCap >> 20), "SLUICE_DUCKDB_SPILL_MB": "1"}, nil)
	_, err := drivertest.Read(t.Context(), cramped, s.statement(grouped, 0))
	drivertest.ExpectError(t, err, drivers.TooLarge, "disk")
}

func TestBadCaps(t *testing.T) {
	for name, value := range map[string]string{"SLUICE_DUCKDB_PROCESSES": "0", "SLUICE_DUCKDB_MEMORY_MB": "64", "SLUICE_DUCKDB_SPILL_MB": "4GB"} {
		_, err := duckdb.Engine().Open(drivers.Source{}, drivers.Settings{LookupEnv: lookUp(map[string]string{name: value})})
		drivertest.ExpectError(t, err, drivers.BadSource, name)
	}
}
