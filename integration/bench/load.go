package main

import (
	"fmt"
	"net"
	"net/url"
	"runtime"
	"slices"
	"sync/atomic"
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
	// calls counts every answer, timed or not.
	calls int
	// perSecond is by the clock, and perCPUSecond by the server's own time on a processor.
	perSecond, perCPUSecond float64
	p50, p99                float64
	// stolen is the share of the processors' time that a virtual machine's host withheld.
	stolen float64
}

func (b *bench) load(t target, connections int) outcome { return loadFor(0, b.round, t, connections) }

const (
	rounds = 5
	// turns is how many parts a round has when servers are compared. The machine's
	// speed drifts within seconds, and short turns let each server meet the same drift.
	turns = 3
)

// alternate has some servers take turns, and returns the medians of each. The first round is to warm up.
// So is the start of each turn, in which a server that has rested takes its connections and gets back to a steady state.
func (b *bench) alternate(connections int, targets ...target) (outcomes []outcome) {
	taken := make([][]outcome, len(targets))
	for range (1 + rounds) * turns {
		for i, t := range targets {
			taken[i] = append(taken[i], loadFor(b.round/turns/5, b.round/turns, t, connections))
		}
	}
	for _, own := range taken {
		var whole []outcome
		for round := range slices.Chunk(own, turns) {
			whole = append(whole, medians(round))
		}
		o := medians(whole[1:])
		o.calls += whole[0].calls
		outcomes = append(outcomes, o)
	}
	return outcomes
}

// loadFor keeps one call in flight on each connection, and checks every answer. It times the calls that end after the lead-in.
func loadFor(leadIn, length time.Duration, t target, connections int) outcome {
	endpoint := must(url.Parse(t.url))
	latencies, from := make([][]time.Duration, connections), time.Now().Add(leadIn)
	var clients errgroup.Group
	var calls atomic.Int64
	for i := range connections {
		clients.Go(func() error {
			socket, err := net.Dial("tcp", endpoint.Host)
			if err != nil {
				return err
			}
			defer socket.Close()
			c := newConnection(socket, endpoint)
			for n, ended := 0, time.Duration(0); ended < length; n++ {
				r, sent := t.next(i, n), time.Since(from)
				if err := c.call(r); err != nil {
					return err
				}
				calls.Add(1)
				if ended = time.Since(from); ended > 0 {
					latencies[i] = append(latencies[i], ended-sent)
				}
			}
			return nil
		})
	}
	time.Sleep(time.Until(from))
	cpu, stolen := t.process.CPU(), servers.Stolen()
	check(clients.Wait())
	took, spent := time.Since(from), t.process.CPU()-cpu
	all := slices.Sorted(slices.Values(slices.Concat(latencies...)))
	return outcome{
		calls: int(calls.Load()), perSecond: float64(len(all)) / took.Seconds(), perCPUSecond: float64(len(all)) / spent.Seconds(),
		p50: milliseconds(all[len(all)/2]), p99: milliseconds(all[len(all)*99/100]),
		stolen: (servers.Stolen() - stolen).Seconds() / took.Seconds() / float64(runtime.NumCPU()),
	}
}

// medians takes each figure's median over some rounds, and the sum of their calls.
func medians(rounds []outcome) outcome {
	of := func(figure func(outcome) float64) float64 {
		values := make([]float64, len(rounds))
		for i, round := range rounds {
			values[i] = figure(round)
		}
		return median(values)
	}
	calls := 0
	for _, round := range rounds {
		calls += round.calls
	}
	return outcome{
		calls:     calls,
		perSecond: of(func(o outcome) float64 { return o.perSecond }), perCPUSecond: of(func(o outcome) float64 { return o.perCPUSecond }),
		p50: of(func(o outcome) float64 { return o.p50 }), p99: of(func(o outcome) float64 { return o.p99 }),
		stolen: of(func(o outcome) float64 { return o.stolen }),
	}
}

func (o outcome) String() string {
	return fmt.Sprintf("%6.0f calls/s  %4.0f µs CPU a call  median %.2f ms  p99 %.1f ms  %.0f%% stolen", o.perSecond, 1e6/o.perCPUSecond, o.p50, o.p99, 100*o.stolen)
}
