package integration

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/integration/servers"
	"github.com/sluice/sluice/integration/testkit"
)

func TestATraceGoesThroughLimiterEngineAndLedger(t *testing.T) {
	t.Parallel()
	var spans, metrics syncBuffer
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(map[string]io.Writer{"/v1/traces": &spans, "/v1/metrics": &metrics}[r.URL.Path], r.Body)
	}))
	defer collector.Close()
	s := newSite(t, issuer.Env(), map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": collector.URL, "FLUID_MCP_RATE_LIMIT": "60"})
	g := testkit.Must(s.Serve(s.ordersContract(inCSV, byTenant+"  agentPolicy: {maxTokensPerDay: 100000}"), "--otlp-metrics", "--log-level", "debug", "--log-format", "json"))(t)
	c := caller(t, g.URL, north)
	c.TraceID = strings.Repeat("ab", 16)
	testkit.WantEqual(t, "the refusal", ask(t, c, "query", `{"metric":"revenue","filters":{"country":"CANARY"}}`).Error, "")
	g.Stop(syscall.SIGTERM)

	var sent tracepb.TracesData
	testkit.Check(t, proto.Unmarshal([]byte(spans.String()), &sent))
	names, parents := map[string]string{"0000000000000001": "the caller"}, map[string]string{}
	all := sent.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()
	for _, span := range all {
		names[fmt.Sprintf("%x", span.GetSpanId())] = span.GetName()
		testkit.WantEqual(t, "the trace", fmt.Sprintf("%x", span.GetTraceId()), c.TraceID)
	}
	for _, span := range all {
		parents[span.GetName()] = names[fmt.Sprintf("%x", span.GetParentSpanId())]
	}
	const call = "fluid.mcp.call_tool"
	testkit.WantEqual(t, "each span's parent", parents, map[string]string{
		call: "the caller", "sluice.limiter.rate": call, "sluice.limiter.check": call, "sluice.engine": call, "sluice.limiter.charge": call, "sluice.ledger": call,
	})
	testkit.WantContains(t, metrics.String(), "sluice_calls_total", "sluice_tokens_total", "service.version")
	testkit.WantAbsent(t, spans.String()+metrics.String()+g.Log(), "CANARY", "north")
	testkit.WantContains(t, g.Log(), `"request_id":"`+s.calls()[0].RequestID+`"`)
}

func TestTelemetryHoldsNoMadeUpNameAndLogsNoKey(t *testing.T) {
	t.Parallel()
	var spans syncBuffer
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(&spans, r.Body)
		http.Error(w, "no such key as\nCANARY-KEY", http.StatusForbidden)
	}))
	defer collector.Close()
	s := newSite(t, map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": collector.URL + "/CANARY-KEY"})
	g := testkit.Must(s.Serve(s.ordersContract(inCSV, ""), "--log-level", "debug"))(t)
	testkit.Must(servers.Send(http.DefaultClient, http.MethodPost, g.URL, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"CANARY"}}`, nil))(t)
	g.Stop(syscall.SIGTERM)
	testkit.WantContains(t, spans.String(), "fluid.mcp.call_tool")
	testkit.WantContains(t, g.Log(), "cannot export telemetry", collector.URL, "403 Forbidden")
	testkit.WantAbsent(t, spans.String()+g.Log(), "CANARY")
}

func TestBuiltInTLSTakesUpARenewedCertificate(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	renew := func() (*http.Client, []string) {
		certificate, key, err := servers.WriteCertificate(s.Dir)
		testkit.Check(t, err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(testkit.Read(t, certificate)))
		return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}, []string{"--tls-cert", certificate, "--tls-key", key}
	}
	client, flags := renew()
	admin := servers.Address(testkit.Must(servers.FreePort())(t))
	g := testkit.Must(s.Serve(append(flags, s.ordersContract(inCSV, ""), "--admin-addr", admin)...))(t)
	defer g.Stop(syscall.SIGKILL)
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"sample"}}`
	testkit.WantContains(t, g.URL, "https://")
	testkit.WantContains(t, testkit.Must(servers.Send(client, http.MethodPost, g.URL, call, nil))(t).Body, "north")
	testkit.WantContains(t, testkit.Must(servers.Send(client, http.MethodGet, "https://"+admin, "", nil))(t).Body, "Exposes served")
	client, _ = renew()
	testkit.Eventually(t, "the new certificate is served", func() bool {
		_, err := servers.Send(client, http.MethodPost, g.URL, call, nil)
		return err == nil
	})
}

func TestDoctorFindsWhatIsWrongWithAFleet(t *testing.T) {
	f := newFleet(t, 3)
	failing := func(args ...string) (names []string) {
		var report struct {
			Fleet []struct{ Name, Status string }
		}
		result := f.run(append([]string{"doctor", "--json"}, args...)...)
		testkit.Check(t, json.Unmarshal([]byte(result.stdout), &report))
		for _, c := range report.Fleet {
			if c.Status != "ok" {
				names = append(names, c.Name)
			}
		}
		testkit.WantEqual(t, "the exit code", result.code, min(1, len(names)))
		return names
	}
	contract := f.ordersContract(inCSV, "")
	f.addReplica(contract)
	testkit.WantEqual(t, "with no forwarder", failing(contract), []string{"forwarder"})
	f.startForwarder(f.write("forward.yaml", "sinks: [{name: archive, type: disk, dir: ./audit}]"))
	testkit.Eventually(t, "all is well", func() bool { return failing() == nil })

	testkit.Must(f.redis.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru"))(t)
	f.Env["SLUICE_SECRET"] = strings.Repeat("x", 32)
	testkit.WantEqual(t, "with the wrong settings", failing(), []string{"redis_eviction", "secret"})
	f.redis.Stop()
	f.nats.Node(0).Stop()
	testkit.Eventually(t, "the lost servers are missed", func() bool { return fmt.Sprint(failing()) == "[redis stream_copies secret]" })
}

func TestProgressShowsOnATerminalAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	contract := s.ordersContract(inCSV, "")
	s.write("data.csv", "id,tenant,country,amount,placed\n"+strings.Repeat("1,north,DE,7.25,2024-01-02\n", 3_000_000))
	plain := s.Command("call", contract, "sample")
	terminal := exec.Command("python3", append([]string{"-c", "import pty, sys; pty.spawn(sys.argv[1:])"}, plain.Args...)...)
	terminal.Dir, terminal.Env = plain.Dir, plain.Env
	testkit.WantContains(t, testkit.Run(t, terminal), "loading data.csv (81 MB): ", `"north"`)
	testkit.WantAbsent(t, testkit.Run(t, plain), "loading", "\x1b")
}
