package value_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sluice/sluice/drivers/value"
)

// No engine here stores such text, so the conformance suite cannot check it.
func TestInvalidUTF8(t *testing.T) {
	if got, want := string(value.AppendString([]byte("x"), []byte("a\xffb\x00"))), "x\"a\ufffdb\\u0000\""; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := string(value.AppendDocument([]byte("x"), []byte("[ \"\xff\" ]"))), "x[\"\ufffd\"]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEveryFloatInAResultIsAValidArgument(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		for bits, f := range map[int]float64{32: float64(math.Float32frombits(random.Uint32())), 64: math.Float64frombits(random.Uint64())} {
			text := string(value.AppendFloat(nil, f, bits))
			if text[0] == '"' {
				text = text[1 : len(text)-1]
			}
			if err := value.Check([]value.Parameter{value.Float(bits)}, []string{text}); err != nil {
				t.Fatalf("%s: %v", text, err)
			}
		}
	}
}

func TestZeroParameterRefuses(t *testing.T) {
	if value.Check(make([]value.Parameter, 1), []string{""}) == nil {
		t.Error("an unknown type accepted an argument")
	}
}
