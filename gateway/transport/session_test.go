package transport

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/gateway/identity"
	"github.com/sluice/sluice/gateway/identity/identitytest"
)

func TestSessionWorksOnAnyReplicaAndAfterARestart(t *testing.T) {
	a, b := listen(t, whoami, identity.Config{}), listen(t, whoami, identity.Config{})
	one, other := a.open("one"), a.open("other")
	b.post(callSample(1), one...).expect(t, 200, "none model=one client=raw/1")
	check(t, a.stop())
	a = listen(t, whoami, identity.Config{})
	a.post(callSample(2), one...).expect(t, 200, "none model=one client=raw/1")
	a.post(callSample(2), other...).expect(t, 200, "none model=other client=raw/1")

	a.post(callSample(3)).expect(t, 200, `"none model= client="`)
	a.post(modernSample(4, "third"), append(one, modernHeaders...)...).expect(t, 200, `"none model=third client="`)
}

func TestAlteredSessionIsUnknown(t *testing.T) {
	e := listen(t, whoami, identity.Config{})
	one, other := strings.Split(e.open("one")[1], "."), strings.Split(e.open("other")[1], ".")
	foreign, err := sessionKey(strings.Repeat("x", 32)).issue(&identity.Identity{}, peer{})
	check(t, err)
	for _, id := range []string{"v1." + other[1] + "." + one[2], "v2." + one[1] + "." + one[2], "v1." + one[1], "v1..", "x", foreign} {
		e.post(callSample(1), "Mcp-Session-Id", id).expect(t, 404, "initialize again")
	}
}

func TestLargestSessionIDFitsAProxysBuffer(t *testing.T) {
	e := listen(t, whoami, identity.Config{})
	hello := strings.Replace(initialize(strings.Repeat("m", 2030)), "raw", strings.Repeat(`\"`, 500), 1)
	if id := e.post(hello).header.Get("Mcp-Session-Id"); id == "" || len(id) > 3500 {
		t.Errorf("the id has %d bytes", len(id))
	}
}

func TestSessionBelongsToItsVerifiedCaller(t *testing.T) {
	cfg, bearer := withJWT(t)
	e := listen(t, whoami, cfg)
	session := e.open("declared", bearer(identitytest.Object{"sub": "a", "model": "proved"})...)
	with := func(claims identitytest.Object) response {
		return e.post(callSample(1), append(session, bearer(claims)...)...)
	}
	with(identitytest.Object{"sub": "a", "model": "proved", "jti": "refreshed"}).expect(t, 200, "jwt model=proved client=raw/1")
	with(identitytest.Object{"sub": "b", "model": "proved"}).expect(t, 404)
	with(identitytest.Object{"sub": "a", "model": "proved", "tenant_id": "t"}).expect(t, 404)
	listen(t, whoami, identity.Config{}).post(callSample(1), session...).expect(t, 404)
}

func TestAuthenticationDiscardsDeclarations(t *testing.T) {
	e := listen(t, whoami, identity.Config{Token: "secret"})
	token := []string{"Authorization", "Bearer secret"}
	e.post(callSample(1), e.open("declared", token...)...).expect(t, 200, "shared-token model= ")
	e.post(modernSample(1, "declared"), append(token, modernHeaders...)...).expect(t, 200, "shared-token model= ")
}

func TestOnlyItsOwnSessionCancelsACall(t *testing.T) {
	service, calls := holding()
	cfg, bearer := withJWT(t)
	h := newTestHandler(t, service, cfg)
	e := listenDraining(t, h, 0)
	owner, stranger := bearer(identitytest.Object{"sub": "owner"}), bearer(identitytest.Object{"sub": "stranger"})
	session := e.open("m", owner...)
	start := func(body string, headers ...string) (heldCall, <-chan response) {
		answer := background(func() response { return e.post(body, headers...) })
		return await(t, calls), answer
	}
	inSession, cancelled := start(callSample(7), session...)
	bare, bareAnswer := start(callSample(7), owner...)
	stateless, statelessAnswer := start(modernSample(7, "m"), append(owner, modernHeaders...)...)

	e.post(cancellation("7"), stranger...).expect(t, 202)
	e.post(cancellation("7"), append(stranger, "Mcp-Protocol-Version", modern)...).expect(t, 202)
	e.post(cancellation("7"), e.open("m", stranger...)...).expect(t, 202)
	e.post(cancellation("7"), append(session, stranger...)...).expect(t, 404)
	e.post(cancellation("7"), e.open("m", owner...)...).expect(t, 202)
	e.post(cancellation(`"7"`), session...).expect(t, 202)
	check(t, inSession.ctx.Err())

	e.post(cancellation("7"), session...).expect(t, 202)
	await(t, cancelled).expect(t, 200, "cancelled")
	for call, answer := range map[heldCall]<-chan response{bare: bareAnswer, stateless: statelessAnswer} {
		check(t, call.ctx.Err())
		close(call.release)
		await(t, answer).expect(t, 200, "finished")
	}
	check(t, e.stop())
	if left := h.(*handler).calls.calls; len(left) > 0 {
		t.Errorf("finished calls are remembered: %v", left)
	}
}

func TestDisconnectCancels(t *testing.T) {
	service, calls := holding()
	e := listen(t, service, identity.Config{})
	for body, headers := range map[string][]string{callSample(1): e.open("m"), modernSample(1, "m"): modernHeaders} {
		ctx, disconnect := context.WithCancel(t.Context())
		answer := background(func() response { return do(newRequest(ctx, http.MethodPost, e.url, body, headers)) })
		call := await(t, calls)
		disconnect()
		await(t, call.ctx.Done())
		await(t, answer)
	}
}
