package ledger

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// fill sets every field, so that one added to Access and not to the encoder fails a test.
func fill(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(len(text)))
	case reflect.Float64:
		v.SetFloat(0.125)
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"b" + text: text, "a": ""}))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), text)
		fill(v.Index(1), text+"2")
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), v.Type().Field(i).Name+text)
		}
	default:
	}
}

func decode[T any](t *testing.T, a *Access) (decoded T) {
	t.Helper()
	payload := appendAccess(nil, a)
	if err := json.Unmarshal(payload, &decoded); err != nil || len(payload) > maxPayload || strings.ContainsAny(string(payload), "\r\n") {
		t.Fatalf("%v: %d bytes: %.500s", err, len(payload), payload)
	}
	return decoded
}

func TestEveryFieldOfAnAccessIsWritten(t *testing.T) {
	var want Access
	fill(reflect.ValueOf(&want).Elem(), "\"\\\n\x00é},\"ledger\":{")
	want.ArgumentSummary, want.Spends = json.RawMessage("{\n \"n\": 1.50\r\n}"), nil
	got := decode[Access](t, &want)
	want.ArgumentSummary = json.RawMessage(`{"n":1.50}`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnEmptyAccessHasFluidsKeysAsNull(t *testing.T) {
	want := map[string]any{"requestId": "", "version": "", "rowCount": 0.0, "tokens": 0.0, "durationMs": 0.0}
	for key := range strings.FieldsSeq(`tool exposeId modelId useCase decision reason policySource argumentSummary runId
		contractPath callerJurisdiction policyDigest annotatedMessage authKind clientCertCn clientCertFingerprint`) {
		want[key] = nil
	}
	if diff := cmp.Diff(want, decode[map[string]any](t, &Access{})); diff != "" {
		t.Error(diff)
	}
}

func TestNoInputCostsACallItsRecord(t *testing.T) {
	var huge Access
	fill(reflect.ValueOf(&huge).Elem(), strings.Repeat("\x01", 300<<10))
	for i := range 40 {
		huge.Claims[string(rune('A'+i))+huge.SQL] = huge.SQL
		huge.Exposes, huge.Columns = append(huge.Exposes, huge.Exposes[0]), append(huge.Columns, huge.Columns[0])
	}
	for name, a := range map[string]Access{
		"everything huge":  huge,
		"a huge summary":   {ArgumentSummary: json.RawMessage(`"` + strings.Repeat("x", 1<<20) + `"`)},
		"a broken summary": {ArgumentSummary: json.RawMessage(`{"a":`), ModelID: "\xff", DurationMs: math.NaN()},
	} {
		a.RequestID, a.Tokens = "r1", 7
		if got := decode[map[string]any](t, &a); got["truncated"] != true || got["requestId"] != "r1" || got["tokens"] != 7.0 {
			t.Errorf("%s: %.300v", name, got)
		}
	}
}

// The bytes are a stored format: a change here would orphan every archive.
func TestTheKeyOfASecretNeverChanges(t *testing.T) {
	secret := []byte(strings.Repeat("s", 32))
	key, err := PublicKeyOf(secret)
	if want := "30e59baed67dbcfe5d487df7ea97195c80e25411ed40e44d18b3e9413e299c87"; err != nil || key.String() != want {
		t.Errorf("got %s, %v", key, err)
	}
	if parsed, err := ParsePublicKey(" " + key.String() + "\r\n"); err != nil || parsed != key {
		t.Errorf("got %s, %v", parsed, err)
	}
	seal, _ := DeriveKey(secret, "seal")
	if session, _ := DeriveKey(secret, "session-id"); len(session) != 32 || string(seal) == string(session) {
		t.Error("two purposes share a key")
	}
}
