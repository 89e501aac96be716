package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
)

// part is a Go benchmark, for what cannot be timed from outside the binary.
type part struct {
	what, pkg, name string
	// benchtime is as `go test` takes it.
	benchtime string
}

var benchmarkLine = regexp.MustCompile(`(?m)^Benchmark[^/\s]*(/\S+?)?(?:-\d+)?\s+\d+\s+(.*)$`)

func (b *bench) parts(parts ...part) {
	for _, p := range parts {
		output, err := exec.Command("go", "test", p.pkg, "-run", "^$", "-bench", "^"+p.name+"$", "-benchtime", p.benchtime, "-timeout", "1h").CombinedOutput()
		results := benchmarkLine.FindAllStringSubmatch(string(output), -1)
		if err != nil || results == nil {
			check(fmt.Errorf("%s did not run:\n%s", p.name, output))
		}
		for _, result := range results {
			b.report(p.what+result[1], "%s", strings.Join(strings.Fields(result[2]), " "))
		}
	}
}

func forwarding(b *bench) {
	b.parts(
		part{"to disk (target 100,000/s on one core)", "./forwarder", "BenchmarkArchive", "1x"},
		part{"to ClickHouse (target 50,000 a CPU-second)", "./forwarder/clickhouse", "BenchmarkWrite", "25x"},
		part{"verify (target 200,000/s on one core)", "./forwarder", "BenchmarkVerify", "1x"},
		part{"a budget from a million records (under 5 s)", "./ledger/bus", "BenchmarkRebuild", "1x"},
	)
}

func backlog(b *bench) {
	b.parts(part{"peak memory while it drains", "./forwarder", "BenchmarkBacklog", "1x"})
}
