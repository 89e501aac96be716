package servers

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jwk"
	"github.com/lestrrat-go/jwx/v2/jwt"
)

const audience = "sluice"

// Issuer signs tokens, and serves its public key on loopback.
type Issuer struct {
	*httptest.Server
	key jwk.Key
}

// StartIssuer starts an issuer with a new key.
func StartIssuer() (*Issuer, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	key, err := jwk.FromRaw(private)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(jwk.AssignKeyID(key), key.Set(jwk.AlgorithmKey, jwa.EdDSA)); err != nil {
		return nil, err
	}
	public, err := key.PublicKey()
	if err != nil {
		return nil, err
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string][]jwk.Key{"keys": {public}})
	}))
	return &Issuer{Server: server, key: key}, nil
}

// Env holds the variables that make Sluice trust the issuer.
func (i *Issuer) Env() map[string]string {
	return map[string]string{
		"FLUID_MCP_AUTH_MODE": "jwt", "FLUID_MCP_JWT_ISSUER": i.URL, "FLUID_MCP_JWT_AUDIENCE": audience, "FLUID_MCP_JWT_JWKS_URL": i.URL,
	}
}

// Token signs the claims in a JSON object, for a day.
func (i *Issuer) Token(claims string) (string, error) {
	token := jwt.New()
	now := time.Now()
	err := errors.Join(
		json.Unmarshal([]byte(claims), token),
		token.Set(jwt.IssuerKey, i.URL),
		token.Set(jwt.AudienceKey, audience),
		token.Set(jwt.IssuedAtKey, now.Add(-time.Minute)),
		token.Set(jwt.ExpirationKey, now.Add(24*time.Hour)),
	)
	if err != nil {
		return "", err
	}
	signed, err := jwt.Sign(token, jwt.WithKey(jwa.EdDSA, i.key))
	return string(signed), err
}
