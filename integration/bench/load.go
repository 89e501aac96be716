package main

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/integration/servers"
)

// request is one call, with what its answer must hold.
type request struct {
	token, tool, arguments string
	// marker must be in the answer so many times, as it is spelt on the wire.
	marker []byte
	times  int
}

// target is a server under load.
type target struct {
	url     string
	process *servers.Process
	// next makes a connection's nth request.
	next func(connection, n int) request
}

// outcome is one round of load.
type outcome struct {
	calls int
	// perSecond is by the clock, and perCPUSecond by the server's own time on a processor.
	perSecond, perCPUSecond float64
	p50, p99                float64
}

func (b *bench) load(t target, connections int) outcome { return loadFor(b.round, t, connections) }

// turns is how many parts a round has when servers are compared. The machine's
// speed drifts within seconds, and short turns let each server meet the same drift.
const turns = 3

// turn first brings a server that has rested back to a steady state. Those calls are counted, but not timed.
func (b *bench) turn(t target, connections int) outcome {
	leadIn := loadFor(b.round/15, t, connections)
	steady := loadFor(b.round/turns, t, connections)
	steady.calls += leadIn.calls
	return steady
}

// loadFor keeps one call in flight on each connection, and checks every answer.
func loadFor(length time.Duration, t target, connections int) outcome {
	endpoint := must(url.Parse(t.url))
	latencies := make([][]time.Duration, connections)
	cpu, started := t.process.CPU(), time.Now()
	var clients errgroup.Group
	for i := range connections {
		clients.Go(func() error {
			socket, err := net.Dial("tcp", endpoint.Host)
			if err != nil {
				return err
			}
			defer socket.Close()
			c := newConnection(socket, endpoint)
			for n := 0; time.Since(started) < length; n++ {
				r, sent := t.next(i, n), time.Now()
				if err := c.call(r); err != nil {
					return err
				}
				latencies[i] = append(latencies[i], time.Since(sent))
			}
			return nil
		})
	}
	check(clients.Wait())
	took, spent := time.Since(started), t.process.CPU()-cpu
	all := slices.Sorted(slices.Values(slices.Concat(latencies...)))
	return outcome{
		calls: len(all), perSecond: float64(len(all)) / took.Seconds(), perCPUSecond: float64(len(all)) / spent.Seconds(),
		p50: milliseconds(all[len(all)/2]), p99: milliseconds(all[len(all)*99/100]),
	}
}

// medians takes each figure's median over some rounds.
func medians(rounds []outcome) outcome {
	of := func(figure func(outcome) float64) float64 {
		values := make([]float64, len(rounds))
		for i, round := range rounds {
			values[i] = figure(round)
		}
		return median(values)
	}
	return outcome{
		perSecond: of(func(o outcome) float64 { return o.perSecond }), perCPUSecond: of(func(o outcome) float64 { return o.perCPUSecond }),
		p50: of(func(o outcome) float64 { return o.p50 }), p99: of(func(o outcome) float64 { return o.p99 }),
	}
}

func (o outcome) String() string {
	return fmt.Sprintf("%6.0f calls/s  %4.0f µs CPU a call  median %.2f ms  p99 %.1f ms", o.perSecond, 1e6/o.perCPUSecond, o.p50, o.p99)
}
