package transport

import (
	"bufio"
	"bytes"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/identity"
	"github.com/sluice/sluice/gateway/identity/identitytest"
	"github.com/sluice/sluice/gateway/relay"
	"github.com/sluice/sluice/ledger/bus"
)

func (e *endpoint) at(path string) string { return strings.TrimSuffix(e.url, "/mcp") + path }

func (e *endpoint) postTo(path, body string, headers ...string) response {
	return do(newRequest(e.t.Context(), http.MethodPost, e.at(path), body, headers))
}

// replicas starts one for each service, joined by a real NATS server.
func replicas(t *testing.T, auth identity.Config, services ...gateway.Service) ([]*endpoint, relay.Bus) {
	server, err := bus.StartServer(t.TempDir(), quiet)
	check(t, err)
	t.Cleanup(server.Close)
	connect := func() *bus.Bus {
		b, err := bus.ConnectEmbedded(t.Context(), server.Dial, bus.Config{})
		check(t, err)
		t.Cleanup(b.Close)
		return b
	}
	auth.Host = "127.0.0.1"
	var endpoints []*endpoint
	for _, service := range services {
		authenticator, err := identity.New(auth)
		check(t, err)
		key := bytes.Repeat([]byte("k"), 32)
		courier, err := relay.New(connect(), key)
		check(t, err)
		h, err := NewHandler(service, HTTPConfig{Auth: authenticator, SessionKey: key, Relay: courier, Logger: quiet})
		check(t, err)
		endpoints = append(endpoints, listenDraining(t, h, time.Minute))
	}
	return endpoints, connect()
}

// openStream returns the path to post to, and the data of each later event.
func (e *endpoint) openStream(headers ...string) (path string, events <-chan string) {
	e.t.Helper()
	resp, err := http.DefaultClient.Do(newRequest(e.t.Context(), http.MethodGet, e.at(streamPath), "", headers))
	check(e.t, err)
	e.t.Cleanup(func() { _ = resp.Body.Close() })
	data := make(chan string, 100)
	go func() {
		defer close(data)
		for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
			if text, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				data <- text
			}
		}
	}()
	return await(e.t, data), data
}

func TestAPostOnAnotherReplicaIsAnsweredOnTheStream(t *testing.T) {
	fleet, _ := replicas(t, identity.Config{}, whoami, whoami)
	path, events := fleet[0].openStream()
	fleet[1].postTo(path, initialize("m")).expect(t, 202)
	contains(t, await(t, events), `"serverInfo"`)
	for _, replica := range fleet {
		replica.postTo(path, callSample(1)).expect(t, 202)
		contains(t, await(t, events), "model=m client=raw/1")
	}
	fleet[1].postTo(path, strings.Repeat(" ", maxPostedBytes-100)+callSample(2)).expect(t, 202)
	contains(t, await(t, events), `"id":2`)
	fleet[1].postTo(path, strings.Repeat(" ", maxPostedBytes)+callSample(3)).expect(t, 413, "0.5 MiB")

	check(t, fleet[0].stop())
	fleet[1].postTo(path, callSample(4)).expect(t, 404, "open /sse again")
}

func TestAStreamTakesOnlyItsOwnersMessages(t *testing.T) {
	auth, prove := withJWT(t)
	service := whoami
	service.authFailure = func(gateway.AuthKind, gateway.Origin, string) {}
	fleet, nats := replicas(t, auth, service, service)
	owner, other := prove(identitytest.Object{"sub": "a"}), prove(identitytest.Object{"sub": "b"})
	do(newRequest(t.Context(), http.MethodGet, fleet[0].at(streamPath), "", nil)).expect(t, 401)
	path, events := fleet[0].openStream(owner...)
	for _, replica := range fleet {
		replica.postTo(path, callSample(1)).expect(t, 401)
		replica.postTo(path, callSample(2), other...).expect(t, 404)
	}

	name, _, _ := strings.Cut(path[strings.Index(path, "=")+1:], ".")
	withoutTheSecret, err := relay.New(nats, bytes.Repeat([]byte("x"), 32))
	check(t, err)
	if taken, err := relay.Ask[bool](t.Context(), withoutTheSecret, streamTopic(name), parcel{Message: []byte(callSample(3))}); taken || err != nil {
		t.Errorf("a parcel under another key: taken %t, error %v", taken, err)
	}
	fleet[1].postTo(path, callSample(4), owner...).expect(t, 202)
	contains(t, await(t, events), `"id":4`, "jwt")
}

func TestADrainingStreamAnswersItsCallsFirst(t *testing.T) {
	service, calls := holding()
	fleet, _ := replicas(t, identity.Config{}, service)
	path, events := fleet[0].openStream()
	fleet[0].postTo(path, callSample(1)).expect(t, 202)
	call := await(t, calls)
	stopped := background(fleet[0].stop)
	for fleet[0].postTo(path, rpc(2, "ping", "")).status == 202 {
		await(t, events)
	}
	close(call.release)
	contains(t, await(t, events), "finished")
	check(t, await(t, stopped))
}

func TestACancellationFindsItsCallOnAnotherReplica(t *testing.T) {
	service, calls := holding()
	fleet, _ := replicas(t, identity.Config{}, service, service)
	session, stranger := fleet[0].open("m"), fleet[0].open("m")
	spared := background(func() response { return fleet[0].post(callSample(1), stranger...) })
	other := await(t, calls)
	cancelled := background(func() response { return fleet[0].post(callSample(1), session...) })
	await(t, calls)

	fleet[1].post(cancellation("1"), session...).expect(t, 202)
	await(t, cancelled).expect(t, 200, "cancelled")
	close(other.release)
	await(t, spared).expect(t, 200, "finished")
}
