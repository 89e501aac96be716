package ledger

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

const minSecret = 32

// DeriveKey returns the 32-byte key that the root secret gives for a purpose,
// such as "session-id". Keys of different purposes are independent.
func DeriveKey(secret []byte, purpose string) ([]byte, error) {
	if len(secret) < minSecret {
		return nil, fmt.Errorf("the secret has %d bytes and needs %d or more: make one with `openssl rand -hex 32`", len(secret), minSecret)
	}
	return hkdf.Key(sha256.New, secret, nil, "sluice/v1/"+purpose, 32)
}

func sealKey(secret []byte) (ed25519.PrivateKey, error) {
	seed, err := DeriveKey(secret, "seal")
	if err != nil {
		return nil, err
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// PublicKey verifies seals.
type PublicKey [ed25519.PublicKeySize]byte

// PublicKeyOf returns the key that verifies the seals made under a root secret.
func PublicKeyOf(secret []byte) (PublicKey, error) {
	key, err := sealKey(secret)
	if err != nil {
		return PublicKey{}, err
	}
	return publicHalf(key), nil
}

func publicHalf(key ed25519.PrivateKey) PublicKey {
	return PublicKey(key.Public().(ed25519.PublicKey))
}

// ParsePublicKey reads what PublicKey.String writes.
func ParsePublicKey(text string) (PublicKey, error) {
	key, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != ed25519.PublicKeySize {
		// The text is not quoted: it may be the secret, given by mistake.
		return PublicKey{}, fmt.Errorf("a public key is %d hexadecimal digits, as `sluice audit key` prints", 2*ed25519.PublicKeySize)
	}
	return PublicKey(key), nil
}

func (k PublicKey) String() string { return hex.EncodeToString(k[:]) }
