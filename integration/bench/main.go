// Bench measures the real binary against real servers, and prints what it finds.
// Run it with `make bench`, on a machine that is doing nothing else.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/sluice/sluice/integration/servers"
)

// bench is what every section is run with.
type bench struct {
	program string
	// round is how long one measurement of throughput lasts.
	round time.Duration
	out   io.Writer
	// The rest last for one section.
	issuer   *servers.Issuer
	dir      string
	cleanups []func() error
}

type section struct {
	name, title string
	run         func(*bench)
}

var sections = []section{
	{"start", "Time from process start to the first answer over stdio", firstAnswer},
	{"http", "One embedded gateway over HTTP: JWT, row filter, masks, rate, budget, synced records", embeddedThroughput},
	{"peer", "A replica with all governance on, beside MCP Toolbox with none", sideBySide},
	{"profile", "Where the processors' time for a call goes", whereTimeGoes},
	{"sql", "Free SQL", freeSQLCosts},
	{"forward", "The forwarder and the ledger", forwarding},
	{"backlog", "A backlog of ten million records, which needs 12 GB of disk", backlog},
	{"catalog", "A catalog of ten thousand exposes, and how well find_data finds", largeCatalog},
	{"interfaces", "Each tool through each interface, on Postgres", everyInterface},
	{"files", "Large local files", largeFiles},
	{"callers", "A replica with many callers and connections, 10 rows a call", manyCallers},
	{"validate", "sluice validate, as a whole process", validation},
	{"source", "A Postgres source of five thousand tables, through the authoring server", largeSource},
	{"oauth", "The same calls under jwt and under oauth, 10 rows from Postgres", oauthBesideJWT},
	{"console", "The console's pages over a million records", consoleOverAMillion},
}

func main() {
	b := &bench{out: os.Stdout}
	flag.StringVar(&b.program, "sluice", "bin/sluice", "the binary to measure")
	flag.DurationVar(&b.round, "round", 3*time.Second, "the length of each round of load")
	floor := flag.Bool("floor", false, "be the server that does the least a governed call must; the benchmark starts it")
	flag.Parse()
	if *floor {
		serveFloor(flag.Arg(0), flag.Arg(1), flag.Arg(2))
	}
	fmt.Fprintf(b.out, "%d cores, %s\n", runtime.NumCPU(), runtime.Version())
	for _, s := range sections {
		if flag.NArg() > 0 && !slices.Contains(flag.Args(), s.name) {
			continue
		}
		fmt.Fprintf(b.out, "\n%s (%s)\n", s.title, s.name)
		if err := b.measure(s); err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
			os.Exit(1)
		}
	}
}

// failure ends a section. Nothing can be measured once a step has failed, so steps panic rather than return.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func (b *bench) measure(s section) (err error) {
	defer func() {
		fault := recover()
		for _, cleanup := range slices.Backward(b.cleanups) {
			err = errors.Join(err, cleanup())
		}
		b.cleanups = nil
		if failed, ok := fault.(failure); ok {
			err = errors.Join(failed, err)
		} else if fault != nil {
			panic(fault)
		}
	}()
	b.program = must(filepath.Abs(b.program))
	b.dir = must(os.MkdirTemp("", "sluice-bench-"))
	b.later(func() error { return os.RemoveAll(b.dir) })
	b.issuer = must(servers.StartIssuer())
	defer b.issuer.Close()
	s.run(b)
	return nil
}

// later registers something to undo at the end of the section.
func (b *bench) later(cleanup func() error) { b.cleanups = append(b.cleanups, cleanup) }

// site is a new installation of Sluice.
func (b *bench) site() servers.Sluice {
	return servers.Sluice{Program: b.program, Dir: must(os.MkdirTemp(b.dir, "site-")), Env: map[string]string{}}
}

func (b *bench) write(name, content string) string {
	path := filepath.Join(b.dir, name)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(content), 0o644))
	return path
}

func (b *bench) report(what, format string, figures ...any) {
	fmt.Fprintf(b.out, "  %-44s "+format+"\n", append([]any{what}, figures...)...)
}

// medianOf takes so many measurements, and returns the middle one.
func medianOf(n int, measure func() float64) float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = measure()
	}
	return median(values)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
