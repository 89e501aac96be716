package transport

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/sluice/sluice/gateway"
)

// FuzzMessage checks that whatever is accepted is JSON, and that every reply is one line of it.
func FuzzMessage(f *testing.F) {
	for _, seed := range []string{
		initialize("m"), callSample(1), modernSample(1, "m"), cancellation(`"a"`), rpc(1, "resources/read", `"uri":"x"`), rpc(1, "tools/list", `"cursor":1`),
		`{"id":1,}`, `{1:2}`, `{"a"}`, `{"jsonrpc":"2.0","id":"\ud800","method":"ping"}`, `{"jsonrpc":"2.0","id":1e999,"method":"ping","result":1}`,
	} {
		f.Add([]byte(seed))
	}
	d := newDispatcher(whoami, "1", quiet)
	f.Fuzz(func(t *testing.T, raw []byte) {
		m := message{service: whoami}
		failure := m.decode(raw)
		if failure == nil && !json.Valid(m.raw) {
			t.Fatal("accepted invalid JSON")
		}
		var from peer
		if failure == nil {
			from, failure = m.introduction(nil)
		}
		var r *reply
		switch {
		case failure != nil:
			r = failure.reply(m.id)
		case m.isRequest():
			r = d.answer(t.Context(), &m, from, gateway.Origin{})
		default:
			return
		}
		if !json.Valid(r.bytes) || bytes.Count(r.bytes, []byte("\n")) != 1 || r.code == errInternal.code {
			t.Fatalf("replied %q", r.bytes)
		}
	})
}
