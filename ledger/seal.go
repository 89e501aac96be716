package ledger

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

// SealRef names one seal.
type SealRef struct {
	Writer string    `json:"writer"`
	Seq    uint64    `json:"seq"`
	Time   time.Time `json:"time"`
	// Hash is the SHA-256 of the seal's line, in hexadecimal.
	Hash string `json:"hash"`
}

// Seal is a parsed seal record.
type Seal struct {
	SealRef
	// Seen are other writers' seals that were in the ledger before this one.
	Seen []SealRef
	// Final is true of the last record of a writer that stopped in good order.
	Final bool

	key PublicKey
}

type sealPayload struct {
	Key   string    `json:"key"`
	Seen  []SealRef `json:"seen"`
	Final bool      `json:"final"`
	// Signature comes last. It is over sealContext and the whole line as it
	// reads with an empty signature, so it covers the head through "prev".
	Signature string `json:"signature"`
}

const (
	sealContext     = "sluice.seal.v1\n"
	beforeSignature = `"signature":"`
)

// splitSignature cuts a seal's line around the signature's value.
func splitSignature(line []byte) (before, signature, after []byte) {
	at := bytes.LastIndex(line, []byte(beforeSignature))
	if at < 0 {
		return line, nil, nil
	}
	at += len(beforeSignature)
	end := at + max(0, bytes.IndexByte(line[at:], '"'))
	return line[:at], line[at:end], line[end:]
}

func (c *chain) appendSeal(dst []byte, key ed25519.PrivateKey, at time.Time, seen []SealRef, final bool) []byte {
	payload := marshal(sealPayload{Key: publicHalf(key).String(), Seen: seen, Final: final})
	unsigned := c.appendLine([]byte(sealContext), EventSeal, at, payload)
	before, _, after := splitSignature(unsigned[len(sealContext):])
	start := len(dst)
	dst = hex.AppendEncode(append(dst, before...), ed25519.Sign(key, unsigned))
	return c.link(append(dst, after...), start)
}

var errBadSignature = errors.New("its signature does not match")

// ParseSeal reads a seal's line and checks its signature against the key that
// the seal itself names. Whether that key is trusted is for Verify to say.
func ParseSeal(line []byte) (Seal, error) {
	r, err := Parse(line)
	if err != nil {
		return Seal{}, err
	}
	if !r.Is(EventSeal) {
		return Seal{}, fmt.Errorf("the record is a %.32q, not a seal", r.Event)
	}
	var payload sealPayload
	if err := json.Unmarshal(r.Payload, &payload); err != nil {
		return Seal{}, errors.New("its payload is not a seal's")
	}
	key, err := ParsePublicKey(payload.Key)
	if err != nil {
		return Seal{}, errors.New("it names no key")
	}
	before, text, after := splitSignature(line)
	signature, err := hex.AppendDecode(nil, text)
	// Hexadecimal has two spellings, and the other would be an edit that no later record shows.
	if err != nil || bytes.ContainsAny(text, "ABCDEF") ||
		!ed25519.Verify(key[:], slices.Concat([]byte(sealContext), before, after), signature) {
		return Seal{}, errBadSignature
	}
	at, err := r.Time()
	if err != nil {
		return Seal{}, errors.New("its time is not valid")
	}
	sum := sha256.Sum256(line)
	ref := SealRef{Writer: string(r.Writer), Seq: r.Seq, Time: at, Hash: hex.EncodeToString(sum[:])}
	return Seal{SealRef: ref, Seen: payload.Seen, Final: payload.Final, key: key}, nil
}

// Covers reports whether the seal vouches for another: itself, an earlier one
// of its writer, or one that it has seen.
func (s Seal) Covers(other SealRef) bool {
	reaches := func(ref SealRef) bool { return ref.Writer == other.Writer && ref.Seq >= other.Seq }
	return reaches(s.SealRef) || slices.ContainsFunc(s.Seen, reaches)
}
