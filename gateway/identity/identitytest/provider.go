// Package identitytest is an identity provider for tests. It signs with the
// standard library alone, so it shares no mistake with the code that verifies.
package identitytest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// The issuer and audience of the tokens, unless their claims say otherwise.
const (
	Issuer   = "https://login.example.com"
	Audience = "sluice"
)

// Object is a token's claims or header, or a JSON Web Key.
type Object = map[string]any

var encode = base64.RawURLEncoding.EncodeToString

// Key is a signing key.
type Key struct {
	// Header goes into each token, and Public into the key set.
	Header, Public Object
	// Sign returns the signature of a token's first two parts.
	Sign func(input []byte) ([]byte, error)
}

// NewKey makes a key for RS256, ES256 or EdDSA.
func NewKey(t testing.TB, id, algorithm string) *Key {
	t.Helper()
	k := &Key{Header: Object{"alg": algorithm, "kid": id}}
	switch algorithm {
	case "RS256":
		private, err := rsa.GenerateKey(rand.Reader, 2048)
		must(t, err)
		k.Public = Object{"kty": "RSA", "n": encode(private.N.Bytes()), "e": "AQAB"}
		k.Sign = func(input []byte) ([]byte, error) {
			digest := sha256.Sum256(input)
			return rsa.SignPKCS1v15(nil, private, crypto.SHA256, digest[:])
		}
	case "ES256":
		private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(t, err)
		point, err := private.PublicKey.Bytes()
		must(t, err)
		k.Public = Object{"kty": "EC", "crv": "P-256", "x": encode(point[1:33]), "y": encode(point[33:])}
		k.Sign = func(input []byte) ([]byte, error) {
			digest := sha256.Sum256(input)
			r, s, err := ecdsa.Sign(rand.Reader, private, digest[:])
			if err != nil {
				return nil, err
			}
			return append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...), nil
		}
	case "EdDSA":
		public, private, err := ed25519.GenerateKey(nil)
		must(t, err)
		k.Public = Object{"kty": "OKP", "crv": "Ed25519", "x": encode(public)}
		k.Sign = func(input []byte) ([]byte, error) { return ed25519.Sign(private, input), nil }
	default:
		t.Fatalf("no test key for the algorithm %s", algorithm)
	}
	k.Public["kid"] = id
	return k
}

// Token signs claims laid over a valid iss, aud, iat and exp. A nil value removes a claim.
func (k *Key) Token(t testing.TB, claims Object) string {
	t.Helper()
	now := time.Now()
	all := Object{"iss": Issuer, "aud": Audience, "iat": now.Unix(), "exp": now.Add(24 * time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	header, err := json.Marshal(k.Header)
	must(t, err)
	payload, err := json.Marshal(all)
	must(t, err)
	input := encode(header) + "." + encode(payload)
	signature, err := k.Sign([]byte(input))
	must(t, err)
	return input + "." + encode(signature)
}

// Provider publishes keys on a loopback port until the test ends.
type Provider struct {
	// URL is where the key set is.
	URL string
	// Fetches counts the requests for it.
	Fetches atomic.Int64
	// Down makes each of them fail.
	Down atomic.Bool

	keys atomic.Pointer[[]Object]
}

// NewProvider starts a provider that publishes the keys.
func NewProvider(t testing.TB, keys ...*Key) *Provider {
	p := &Provider{}
	p.Publish(keys...)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		p.Fetches.Add(1)
		if p.Down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if err := json.NewEncoder(w).Encode(Object{"keys": p.keys.Load()}); err != nil {
			t.Log("writing the key set:", err)
		}
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Publish replaces the key set.
func (p *Provider) Publish(keys ...*Key) {
	public := make([]Object, len(keys))
	for i, key := range keys {
		public[i] = key.Public
	}
	p.keys.Store(&public)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
