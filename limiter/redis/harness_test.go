package redis

import (
	"io"
	"net"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/integration/servers"
	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/limitertest"
)

var (
	orders = limiter.Budget{Key: "orders", Limit: 100}
	engine = limiter.Breaker{Key: "engine", Threshold: 2, Window: time.Hour, Cooldown: time.Hour}
)

func hourly(limit int64) []limiter.Rate {
	return []limiter.Rate{{Key: "caller", Limit: limit, Window: time.Hour}}
}

func spend(tokens int64) []limiter.Charge { return []limiter.Charge{{Budget: orders, Tokens: tokens}} }

// fleet is one test's Redis and ledger.
type fleet struct {
	testing.TB
	server *servers.Redis
	ledger limitertest.Ledger
}

func newFleet(t testing.TB, settings ...string) *fleet {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	return &fleet{TB: t, server: startServer(t, settings...)}
}

func startServer(t testing.TB, settings ...string) *servers.Redis {
	server, err := servers.StartRedis(settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return server
}

func (f *fleet) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fleet) must(verdict limiter.Verdict, err error) limiter.Verdict {
	f.Helper()
	f.ok(err)
	return verdict
}

func (f *fleet) do(command ...any) string {
	f.Helper()
	reply, err := f.server.Do(command...)
	f.ok(err)
	return reply
}

// start returns a limiter that may not have reached Redis.
func (f *fleet) start(config Config) *Limiter {
	config.History, config.Wrap = f.ledger.History, func(c net.Conn) net.Conn { return c }
	l, err := New(config)
	f.ok(err)
	f.Cleanup(func() { l.Close() })
	return l
}

func (f *fleet) joinAt(url string) *Limiter {
	l := f.start(Config{URL: url, Password: servers.RedisPassword, SentinelPassword: servers.RedisPassword})
	f.awaitUp(l)
	return l
}

func (f *fleet) join() *Limiter { return f.joinAt(f.server.URL()) }

// joinCounting returns a limiter, and the count of the replies that it gets from now on.
func (f *fleet) joinCounting() (*Limiter, *atomic.Int64) {
	p := f.proxy()
	l := f.joinAt(p.url)
	var replies atomic.Int64
	p.intercept(func() bool { return replies.Add(1) > 0 })
	return l, &replies
}

func (f *fleet) await(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatal("gave up waiting for " + what)
		}
	}
}

func (f *fleet) awaitUp(limiters ...*Limiter) {
	f.Helper()
	for _, l := range limiters {
		f.await("Redis", func() bool { return l.Ping(f.Context()) == nil })
	}
}

func (f *fleet) deliver(l *Limiter, tokens int64) {
	f.Helper()
	if verdict := f.must(f.ledger.Deliver(f.Context(), l, time.Now(), 0, spend(tokens)...)); !verdict.Admitted {
		f.Fatalf("refused: %+v", verdict)
	}
}

// used asks for more than the whole budget, whose refusal tells what is spent.
func (f *fleet) used(l *Limiter, budget limiter.Budget) int64 {
	f.Helper()
	return f.must(l.Check(f.Context(), limiter.Breaker{}, []limiter.Budget{budget}, budget.Limit+1)).Used
}

func (f *fleet) wantUsed(l *Limiter, want int64) {
	f.Helper()
	if got := f.used(l, orders); got != want {
		f.Fatalf("the budget has spent %d, want %d", got, want)
	}
}

// admitted makes calls one after the other, and counts those that pass the rates.
func (f *fleet) admitted(l *Limiter, calls int, rates []limiter.Rate) (passed int) {
	f.Helper()
	for range calls {
		if f.must(l.Take(f.Context(), rates)).Admitted {
			passed++
		}
	}
	return passed
}

func (f *fleet) call(l *Limiter) {
	if err := limitertest.Call(f.Context(), l); err != nil {
		f.Error(err)
	}
}

// statistic reads a number from INFO.
func (f *fleet) statistic(section, label string) float64 {
	match := regexp.MustCompile(label + `([\d.]+)`).FindStringSubmatch(f.do("INFO", section))
	if match == nil {
		f.Fatalf("INFO %s has no %s", section, label)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	f.ok(err)
	return value
}

// proxy stands between limiters and a server.
type proxy struct {
	url string
	// target is the port that new connections go to.
	target atomic.Int64
	// onReply runs before a reply is passed on. If it returns false the
	// connection is cut instead.
	onReply atomic.Pointer[func() bool]
}

func (f *fleet) proxy() *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.ok(err)
	p := &proxy{url: "redis://" + listener.Addr().String()}
	p.target.Store(int64(f.server.Port))
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.relay(client) })
		}
	})
	f.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return p
}

func (p *proxy) intercept(onReply func() bool) { p.onReply.Store(&onReply) }

// dropNext cuts the connection in place of the next reply.
func (p *proxy) dropNext() {
	var dropped atomic.Bool
	p.intercept(func() bool { return dropped.Swap(true) })
}

func (p *proxy) relay(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", servers.Address(int(p.target.Load())))
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client) // either end may cut the link
		server.Close()
	}()
	buffer := make([]byte, 1<<16)
	for {
		n, err := server.Read(buffer)
		if onReply := p.onReply.Load(); err != nil || onReply != nil && !(*onReply)() {
			return
		}
		if _, err := client.Write(buffer[:n]); err != nil {
			return
		}
	}
}
