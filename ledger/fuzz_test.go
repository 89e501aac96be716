package ledger

import (
	"slices"
	"strings"
	"testing"
)

// tamper makes the edit that a number stands for.
func tamper(lines []string, edit uint64) []string {
	if len(lines) == 0 {
		return nil
	}
	kind, i, j := edit&0xf, int(edit>>8&0xff)%len(lines), int(edit>>16&0xff)%len(lines)
	line, text := lines[i], string([]byte{byte(edit >> 24)})
	at := int(edit>>32&0xffff) % (len(line) + 1)
	splice := func(from, to int, with string) { lines[i] = line[:from] + with + line[min(to, len(line)):] }
	digit := func(after string, offset int) {
		if found := strings.LastIndex(line, after); found >= 0 {
			found = min(found+len(after)+offset, len(line))
			splice(found, found+1, string('0'+rune(j%10)))
		}
	}
	switch kind {
	case 1:
		return slices.Delete(lines, min(i, j), max(i, j)+1)
	case 2:
		return slices.Delete(lines, i, i+1)
	case 3:
		return slices.Insert(lines, j, line)
	case 4:
		return slices.Insert(slices.Delete(lines, i, i+1), j, line)
	case 5:
		splice(at, at+1, text)
	case 6:
		splice(at, at, text)
	case 7:
		splice(at, at+j+1, "")
	case 8:
		splice(at, len(line), lines[j][min(at, len(lines[j])):])
	case 9:
		digit(beforeTime, len("2026-10-05T0"))
	case 10:
		digit(beforeSeq, 0)
	}
	return lines
}

// inPeriod returns a writer's lines that are dated in a range, and the lowest seq that it has at all.
func inPeriod(text, writer string, p period) (lines []string, lowest uint64) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(strings.TrimPrefix(line, "\ufeff"), "\r\n")
		r, err := Parse([]byte(line))
		if err != nil || string(r.Writer) != writer {
			continue
		}
		if lowest == 0 || r.Seq < lowest {
			lowest = r.Seq
		}
		if p.includes(r.Timestamp) {
			lines = append(lines, line)
		}
	}
	return lines, lowest
}

// FuzzVerify checks that no damage crashes Verify, that a genuine ledger passes
// for any range, and that one that passes has the genuine records in the range.
//
// The input is numbers that stand for edits. Given the text itself, the fuzzer
// spends a minute shrinking each of its finds, byte by byte, and tries nothing new.
func FuzzVerify(f *testing.F) {
	genuine := hourly("abaab", oneKey)
	whole := strings.Join(genuine, "\n")
	for kind := range uint64(11) {
		f.Add(uint64(0x40_78_09_06_00)|kind, uint64(0), uint64(0), uint64(0), uint8(0), uint8(0))
		f.Add(uint64(0x20_0a_02_07_00)|kind, uint64(0x03_04_00)|kind, uint64(0), uint64(0), uint8(3), uint8(4))
	}
	f.Fuzz(func(t *testing.T, a, b, c, d uint64, since, until uint8) {
		opts := VerifyOptions{Head: []byte(genuine[len(genuine)-1])}
		if since %= 6; since > 0 {
			opts.Since = hour(int(since))
		}
		if until %= 7; until > since {
			opts.Until = hour(int(until))
		}
		text := strings.Join(tamper(tamper(tamper(tamper(slices.Clone(genuine), a), b), c), d), "\n")
		report := verify(t, opts, []string{text})
		if !report.OK() {
			if text == whole {
				t.Fatalf("the genuine ledger fails: %v", report.Problems)
			}
			return
		}
		for _, writer := range []string{"a", "b"} {
			got, lowest := inPeriod(text, writer, newPeriod(opts.Since, opts.Until))
			want, _ := inPeriod(whole, writer, newPeriod(opts.Since, opts.Until))
			// With Since, the start of a chain may be gone, and the report says where it begins.
			if expired := len(want) - len(got); since > 0 && lowest != 1 && expired > 0 {
				want = want[expired:]
			}
			if !slices.Equal(got, want) {
				t.Errorf("from %d until %d, writer %s's records changed unnoticed:\n%s", since, until, writer, text)
			}
		}
	})
}
