package redis

import (
	"strconv"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/integration/servers"
	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/limitertest"
	"github.com/sluice/sluice/limiter/memory"
)

// stoppedClock goes in front of the unchanged script, and answers its TIME from
// a key in another database. Expiry stays on the real clock, so the suite has no
// window below a minute. The other tests run the script with nothing in front.
const stoppedClock = `
local server = redis
local redis = {call = function(command, ...)
  if command ~= 'TIME' then return server.call(command, ...) end
  server.call('SELECT', 1)
  local time = server.call('HMGET', 'clock', 'seconds', 'microseconds')
  server.call('SELECT', 0)
  return {time[1] or 0, time[2] or 0}
end}
`

func openBackend(t *testing.T, history limiter.History) limitertest.Backend {
	f := &fleet{TB: t, server: startServer(t)}
	l, err := open(Config{URL: f.server.URL(), Password: servers.RedisPassword, History: history}, stoppedClock+windowScript+stateScript+batchScript)
	f.ok(err)
	clock := goredis.NewClient(&goredis.Options{Addr: servers.Address(f.server.Port), Password: servers.RedisPassword, DB: 1})
	t.Cleanup(func() {
		l.Close()
		clock.Close()
	})
	f.awaitUp(l)
	return limitertest.Backend{
		Limiter: l,
		SetTime: func(now time.Time) {
			f.ok(clock.HSet(t.Context(), "clock", "seconds", now.Unix(), "microseconds", now.Nanosecond()/1000).Err())
		},
		Lose: func() limiter.Limiter {
			f.do("FLUSHDB")
			return l
		},
	}
}

func TestSuite(t *testing.T) {
	t.Parallel()
	limitertest.Run(t, openBackend)
}

func TestSameVerdictsAsMemory(t *testing.T) {
	t.Parallel()
	limitertest.RunTwins(t, openBackend, limitertest.InProcess(func(_ *testing.T, history limiter.History, now func() time.Time) limiter.Limiter {
		return memory.New(history, now)
	}))
}

func BenchmarkCall(b *testing.B) {
	for _, callers := range []int{1, 8, 64} {
		b.Run("callers="+strconv.Itoa(callers), func(b *testing.B) {
			f := newFleet(b)
			l := f.join()
			cpu := func() float64 { return f.statistic("cpu", "used_cpu_sys:") + f.statistic("cpu", "used_cpu_user:") }
			before := cpu()
			limitertest.Benchmark(b, l, callers)
			b.StopTimer()
			b.ReportMetric((cpu()-before)*1e6/float64(b.N), "redis-µs/op")
			b.ReportMetric(f.statistic("commandstats", "cmdstat_evalsha:calls=")/float64(b.N), "trips/op")
		})
	}
}

func BenchmarkRebuildFromAMillionSpends(b *testing.B) {
	f := newFleet(b)
	for i := range time.Duration(1_000_000) {
		f.ledger.Record(time.Now().Add(-(i*7919%1_000_000)*80*time.Millisecond), spend(1)...)
	}
	l := f.join()
	for b.Loop() {
		f.do("FLUSHALL")
		f.wantUsed(l, 1_000_000)
	}
}
