package transport

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"unicode/utf8"
)

// encoding/json is the judge, and a conversion to runes says what becomes of bytes that are not UTF-8.
func TestAnyTextIsQuotedOnOneLine(t *testing.T) {
	parts := []string{`"`, `\`, "\n", "\r", "\x00", "\x1f", "\x7f", "<&>", "é", "😀", "\u2028", "\xff", "\xe2\x82", "\xed\xa0\x80", "a", "plain text of more than one word"}
	random := rand.New(rand.NewPCG(1, 2))
	for n := range 5000 {
		var text []byte
		for range n % 80 {
			text = append(text, parts[random.IntN(1+n%len(parts))]...)
		}
		out := appendString([]byte("["), text)
		var got []*string
		if err := json.Unmarshal(append(out, ']'), &got); err != nil || !utf8.Valid(out) || out[len(out)-1] != '"' || *got[0] != string([]rune(string(text))) {
			t.Fatalf("%q became %q: %v", text, out, err)
		}
	}
}
