package ledger

import (
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"
	"time"
)

func hour(n int) time.Time { return epoch.Truncate(24 * time.Hour).Add(time.Duration(n) * time.Hour) }

// hourly has one of the writers add two records and a seal in each hour from 1
// on. Each seal has seen the one before, and each writer's last is final.
func hourly(writers string, keyOf func(writer rune) ed25519.PrivateKey) (lines []string) {
	chains := map[rune]*chain{}
	var seen []SealRef
	for i, writer := range writers {
		if chains[writer] == nil {
			chains[writer] = &chain{writer: string(writer)}
		}
		c, at := chains[writer], hour(i+1)
		text := c.appendRecord(c.appendRecord(nil, EventAccess, at, []byte(`{"n":1}`)), EventAccess, at, []byte(`{"n":2}`))
		text = c.appendSeal(text, keyOf(writer), at, seen, strings.LastIndexByte(writers, byte(writer)) == i)
		lines = append(lines, strings.Fields(string(text))...)
		seal, _ := ParseSeal([]byte(lines[len(lines)-1]))
		seen = []SealRef{seal.SealRef}
	}
	return lines
}

func oneKey(rune) ed25519.PrivateKey { return trusted }

func TestARangeChoosesTheFaults(t *testing.T) {
	const writers = "oaaabaaaz"
	all := hourly(writers, oneKey)
	// The range is hours 4 and 5: records 7 to 9 of a, and all of b.
	opts := VerifyOptions{Since: hour(4), Until: hour(6)}
	hours := func(from, to int) []string { return all[3*(from-1) : 3*to] }
	change := func(lines []string, hour int, old, replacement string) []string {
		lines = slices.Clone(lines)
		lines[3*(hour-1)] = strings.Replace(lines[3*(hour-1)], old, replacement, 1)
		return lines
	}
	rotated := hourly(writers, func(writer rune) ed25519.PrivateKey {
		if writer == 'o' || writer == 'z' {
			return attackers
		}
		return trusted
	})
	redated := change(all, 2, "T02", "T09")

	for name, c := range map[string]struct {
		lines [][]string
		want  []string
	}{
		"whole":                     {[][]string{all}, nil},
		"expired":                   {[][]string{hours(3, 9)}, nil},
		"edited before":             {[][]string{change(all, 3, `"n":1`, `"n":7`)}, nil},
		"edited after":              {[][]string{change(all, 7, `"n":1`, `"n":7`)}, nil},
		"removed before":            {[][]string{all[:4], all[5:]}, nil},
		"removed after":             {[][]string{hours(1, 6), hours(8, 9)}, nil},
		"cut after":                 {[][]string{hours(1, 6), hours(9, 9)}, nil},
		"garbage before":            {[][]string{hours(1, 1), {"{}"}, hours(2, 9)}, nil},
		"other secrets outside":     {[][]string{rotated}, nil},
		"edited":                    {[][]string{change(all, 4, `"n":1`, `"n":7`)}, []string{"edited a 7-7"}},
		"dated earlier":             {[][]string{change(all, 4, "T04", "T01")}, []string{"edited a 7-7"}},
		"dated later":               {[][]string{change(all, 4, "T04", "T09")}, []string{"edited a 7-7"}},
		"dated into the range":      {[][]string{change(all, 8, "T08", "T04")}, []string{"edited a 16-16"}},
		"removed":                   {[][]string{hours(1, 3), hours(5, 9)}, []string{"removed a 7-9"}},
		"removed, feigning late":    {[][]string{redated[:9], hours(5, 9)}, []string{"edited a 1-1", "removed a 7-9"}},
		"removed with the start":    {[][]string{hours(5, 9)}, []string{"removed a 9-9"}},
		"start removed, and hidden": {[][]string{all[10:], all[3:4]}, []string{"reordered a 1-1"}},
		"repeated much later":       {[][]string{all, all[9:10]}, []string{"inserted a 7-7"}},
		"writer gone":               {[][]string{hours(1, 4), hours(6, 9)}, []string{"missing-writer b 1-3"}},
		"cut":                       {[][]string{hours(1, 3), hours(5, 5)}, []string{"cut-tail a 7-9"}},
	} {
		t.Run(name, func(t *testing.T) { wantFaults(t, verify(t, opts, c.lines...), c.want) })
	}

	// Only z, which began after the range, has seen b.
	witnessed := hourly("aaaabzy", oneKey)
	wantFaults(t, verify(t, opts, witnessed[:12], witnessed[18:]), []string{"missing-writer z 1-3"})

	report := verify(t, opts, all)
	if report.Records != 6 || report.Calls != 4 || len(report.Writers) != 2 {
		t.Errorf("the range has %d records, %d calls and writers %v", report.Records, report.Calls, report.Writers)
	}
	if opts.Head = []byte(all[2]); verify(t, opts, all).HeadChecked {
		t.Error("a head from before the range vouches for its end")
	}
}
