package ledger

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	trusted   = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, 32))
	attackers = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, 32))
	epoch     = time.Date(2026, 10, 5, 1, 8, 5, 577382000, time.UTC)
)

// write makes a writer's lines from a script: r is a record, x a different
// record, S a seal and F a final seal. The seals have seen the given line.
func write(writer, script string, key ed25519.PrivateKey, seenLine string) (lines []string) {
	var seen []SealRef
	if seal, err := ParseSeal([]byte(seenLine)); err == nil {
		seen = append(seen, seal.SealRef)
	}
	c := chain{writer: writer}
	for _, step := range script {
		var line []byte
		if step == 'S' || step == 'F' {
			line = c.appendSeal(nil, key, epoch, seen, step == 'F')
		} else {
			line = c.appendRecord(nil, EventAccess, epoch, fmt.Appendf(nil, `{"tool":"%c"}`, step))
		}
		lines = append(lines, strings.TrimSuffix(string(line), "\n"))
	}
	return lines
}

func verify(t testing.TB, opts VerifyOptions, lines ...[]string) *Report {
	t.Helper()
	opts.Keys = append(opts.Keys, publicHalf(trusted))
	report, err := Verify(Lines(strings.NewReader(strings.Join(slices.Concat(lines...), "\n"))), opts)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func wantFaults(t *testing.T, report *Report, want []string) {
	t.Helper()
	var got []string
	for _, p := range report.Problems {
		got = append(got, fmt.Sprintf("%s %s %d-%d", p.Fault, p.Writer, p.From, p.To))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestALineIsSpeltOneWay(t *testing.T) {
	want := `{"event":"data_access","timestamp_utc":"2026-10-05T01:08:05.577382+00:00","payload":{"tool":"r"},` +
		`"ledger":{"v":1,"writer":"a","seq":1,"prev":"` + strings.Repeat("0", 64) + `"}}`
	if got := write("a", "r", trusted, "")[0]; got != want {
		t.Errorf("got %s", got)
	}
}

func TestVerifyNamesEachKindOfTampering(t *testing.T) {
	a := write("a", "rSrrrSrrF", trusted, "")
	b := write("b", "rSrF", trusted, a[8])
	forged := write("a", "rSrxrSrrF", trusted, "")
	resigned := write("a", "rSrxrSrrF", attackers, "")
	// Without the key, an attacker can mend the links but must keep the old signatures.
	rechained := slices.Clone(forged)
	for _, i := range []int{5, 8} {
		_, old, _ := splitSignature([]byte(a[i]))
		before, _, after := splitSignature([]byte(forged[i]))
		rechained[i] = string(slices.Concat(before, old, after))
	}
	head := VerifyOptions{Head: []byte(b[3] + "\r\n")}

	for name, c := range map[string]struct {
		lines [][]string
		opts  VerifyOptions
		want  []string
	}{
		"whole":               {[][]string{a, b}, head, nil},
		"writers interleaved": {[][]string{b[:2], a[:4], b[2:], a[4:]}, head, nil},
		"saved on Windows":    {[][]string{{"\ufeff" + strings.Join(a, "\r\n") + "\r\n\r\n"}, b}, head, nil},
		"killed":              {[][]string{a[:8]}, VerifyOptions{}, nil},
		"edited":              {[][]string{a[:3], forged[3:4], a[4:], b}, head, []string{"edited a 4-4"}},
		"edited and relinked": {[][]string{rechained[:6]}, VerifyOptions{}, []string{"edited a 3-6"}},
		"removed":             {[][]string{a[:2], a[4:], b}, head, []string{"removed a 3-4"}},
		"start removed":       {[][]string{a[2:], b}, head, []string{"removed a 1-2"}},
		"start expired":       {[][]string{a[2:], b}, VerifyOptions{Since: epoch}, nil},
		"start trimmed":       {[][]string{a[6:], b}, VerifyOptions{Trimmed: epoch.Add(time.Second)}, nil},
		"trimmed, and cut":    {[][]string{a[2:6], b}, VerifyOptions{Trimmed: epoch.Add(time.Second)}, []string{"cut-tail a 7-9"}},
		"writer expired":      {[][]string{b}, VerifyOptions{Since: epoch.Add(time.Second)}, nil},
		"repeated":            {[][]string{a[:5], a[2:], b}, head, []string{"inserted a 3-5"}},
		"inserted before":     {[][]string{a[:3], forged[3:4], a[3:], b}, head, []string{"inserted a 4-4"}},
		"inserted after":      {[][]string{a[:4], forged[3:4], a[4:], b}, head, []string{"inserted a 4-4"}},
		"appended":            {[][]string{write("a", "rSrrrSrrFx", trusted, ""), b}, head, []string{"inserted a 10-10"}},
		"swapped":             {[][]string{a[:2], {a[3], a[2]}, a[4:], b}, head, []string{"reordered a 3-3"}},
		"cut, and seen":       {[][]string{a[:6], b}, VerifyOptions{}, []string{"cut-tail a 7-9"}},
		"cut at the end":      {[][]string{a, b[:2]}, head, []string{"cut-tail b 3-4"}},
		"writer gone":         {[][]string{b}, VerifyOptions{}, []string{"missing-writer a 1-9"}},
		"everything gone":     {nil, head, []string{"missing-writer b 1-4", "missing-writer a 1-9"}},
		"invented writer":     {[][]string{a, write("c", "rrr", nil, "")}, VerifyOptions{}, []string{"never-sealed c 1-3"}},
		"seals stripped":      {[][]string{write("a", "rSrxrrrrr", trusted, ""), b}, head, []string{"edited a 3-9"}},
		"signed again":        {[][]string{resigned}, VerifyOptions{}, []string{"unknown-key a 1-9"}},
		"an earlier secret":   {[][]string{resigned}, VerifyOptions{Keys: []PublicKey{publicHalf(attackers)}}, nil},
		"with a stolen key":   {[][]string{forged, b}, head, []string{"edited a 1-9"}},
		"garbage":             {[][]string{a, {"{}"}, b}, head, []string{"malformed  0-0"}},
	} {
		t.Run(name, func(t *testing.T) {
			wantFaults(t, verify(t, c.opts, c.lines...), c.want)
		})
	}
}

func TestNoByteOfAStoppedWriterCanChange(t *testing.T) {
	text := []byte(strings.Join(write("a", "rSrF", trusted, ""), "\n"))
	for i := range text {
		for _, bit := range []byte{0x01, 0x20} {
			text[i] ^= bit
			if report := verify(t, VerifyOptions{}, []string{string(text)}); report.OK() && report.Writers[0].Stopped {
				t.Errorf("byte %d changed unnoticed: %s", i, text)
			}
			text[i] ^= bit
		}
	}
}

func TestTheReportSaysWhatItDoesNotVouchFor(t *testing.T) {
	a := write("a", "rSrSrr", trusted, "")
	report := verify(t, VerifyOptions{}, a)
	notes := strings.Join(report.Notes(), "\n")
	for _, want := range []string{"writer a has not recorded its stop", "no seal covers its records 5 to 6", "the end is unchecked"} {
		if !strings.Contains(notes, want) {
			t.Errorf("%q is not in %s", want, notes)
		}
	}
	if report.Head != a[3] {
		t.Errorf("the head is %s", report.Head)
	}
	if got, want := verify(t, VerifyOptions{}, a[:2], a[3:]).Problems[0].String(), "removed: writer a, record 3, at line 3: absent from the chain"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestVerifyRefusesWhatItCannotCheck(t *testing.T) {
	keys := []PublicKey{publicHalf(trusted)}
	for want, opts := range map[string]VerifyOptions{
		"needs a public key": {},
		"not a seal":         {Keys: keys, Head: []byte(write("a", "r", trusted, "")[0])},
		"was not given":      {Keys: keys, Head: []byte(write("a", "S", attackers, "")[0])},
		"upgrade Sluice":     {Keys: keys, Head: []byte(strings.Replace(write("a", "S", trusted, "")[0], `"v":1`, `"v":2`, 1))},
	} {
		if _, err := Verify(Lines(strings.NewReader("")), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func BenchmarkVerify(b *testing.B) {
	// A seal for every thousand calls is a writer at a thousand calls a second.
	payload, c := fmt.Appendf(nil, `{"sql":"%0800d"}`, 0), chain{writer: "a"}
	var text []byte
	for range 50 {
		for range 1000 {
			text = c.appendRecord(text, EventAccess, epoch, payload)
		}
		text = c.appendSeal(text, trusted, epoch, nil, false)
	}
	for b.Loop() {
		report, err := Verify(Lines(bytes.NewReader(text)), VerifyOptions{Keys: []PublicKey{publicHalf(trusted)}})
		if err != nil || !report.OK() {
			b.Fatal(report, err)
		}
	}
	b.ReportMetric(float64(b.N)*float64(c.seq)/b.Elapsed().Seconds(), "records/s")
}
