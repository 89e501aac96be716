package cmd

import (
	"cmp"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

// setting names a flag and its variable: FLUID's name where it has one, and
// otherwise SLUICE_ and the flag's name.
type setting struct {
	name, fluid, usage string
}

func (s setting) variable() string {
	return cmp.Or(s.fluid, "SLUICE_"+strings.ToUpper(strings.ReplaceAll(s.name, "-", "_")))
}

// variables leaves out one that is blank, as Compose and Helm write those that have
// no value. Read as an empty list, SLUICE_DENY_MODELS would drop the contract's denials.
func (s setting) variables() []string {
	if value, set := os.LookupEnv(s.variable()); set && strings.TrimSpace(value) == "" {
		return nil
	}
	return []string{s.variable()}
}

// label names the setting in a message.
func (s setting) label() string { return "--" + s.name + " (" + s.variable() + ")" }

func (s setting) text(to *string, fallback string) *cli.StringFlag {
	return &cli.StringFlag{Name: s.name, EnvVars: s.variables(), Usage: s.usage, Destination: to, Value: fallback}
}

func (s setting) number(to *int, fallback int) *cli.IntFlag {
	return &cli.IntFlag{Name: s.name, EnvVars: s.variables(), Usage: s.usage, Destination: to, Value: fallback, Base: 10}
}

func (s setting) decimal(to *float64, fallback float64) *cli.Float64Flag {
	return &cli.Float64Flag{Name: s.name, EnvVars: s.variables(), Usage: s.usage, Destination: to, Value: fallback}
}

func (s setting) toggle(to *bool) *cli.BoolFlag {
	return &cli.BoolFlag{Name: s.name, EnvVars: s.variables(), Usage: s.usage, Destination: to, DisableDefaultText: true}
}

// seconds reads a positive number of seconds, which may have a fraction.
func (s setting) seconds(to *time.Duration, fallback time.Duration) *cli.Float64Flag {
	*to = fallback
	flag := s.decimal(nil, fallback.Seconds())
	flag.Action = func(_ *cli.Context, seconds float64) error {
		if !(seconds >= 0.001 && seconds <= math.MaxInt32) {
			return misusef("%s must be a number of seconds above zero", s.label())
		}
		*to = time.Duration(seconds * float64(time.Second))
		return nil
	}
	return flag
}

// list reads values separated by commas, and adds up repeats of the flag. The
// result stays nil unless the flag is given: an empty list is another policy.
func (s setting) list(to *[]string) *cli.StringSliceFlag {
	return &cli.StringSliceFlag{Name: s.name, EnvVars: s.variables(), Usage: s.usage, Action: func(_ *cli.Context, values []string) error {
		*to = []string{}
		for item := range strings.SplitSeq(strings.Join(values, ","), ",") {
			if item = strings.TrimSpace(item); item != "" {
				*to = append(*to, item)
			}
		}
		return nil
	}}
}

// checkedList is a list whose every item must pass a check.
func (s setting) checkedList(to *[]string, check func(string) error) *cli.StringSliceFlag {
	flag := s.list(to)
	read := flag.Action
	flag.Action = func(c *cli.Context, values []string) error {
		if err := read(c, values); err != nil {
			return err
		}
		for _, item := range *to {
			if err := check(item); err != nil {
				return misusef("%s %w", s.label(), err)
			}
		}
		return nil
	}
	return flag
}

// momentFlag reads a time in RFC 3339, a date in UTC, or how long ago: 90m, 24h, 7d.
func momentFlag(name, usage string, to *time.Time) *cli.StringFlag {
	return &cli.StringFlag{Name: name, Usage: usage, Action: func(_ *cli.Context, text string) error {
		moment, ok := parseMoment(text, time.Now())
		if !ok {
			return misusef("--%s must be a time such as 2026-01-31T12:00:00Z, a date such as 2026-01-31, or an age such as 24h or 7d", name)
		}
		*to = moment
		return nil
	}}
}

func parseMoment(text string, now time.Time) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339Nano, time.DateOnly} {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment, true
		}
	}
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		n, err := strconv.ParseFloat(number, 64)
		return now.Add(-days(n)), err == nil && n >= 0
	}
	age, err := time.ParseDuration(text)
	return now.Add(-age), err == nil && age >= 0
}

func jsonFlag(to *bool) *cli.BoolFlag {
	return &cli.BoolFlag{Name: "json", Usage: "print JSON", Destination: to, DisableDefaultText: true}
}

// category groups flags under a heading in the help.
func category(heading string, flags ...cli.Flag) []cli.Flag {
	for _, flag := range flags {
		switch f := flag.(type) {
		case *cli.StringFlag:
			f.Category = heading
		case *cli.StringSliceFlag:
			f.Category = heading
		case *cli.IntFlag:
			f.Category = heading
		case *cli.Float64Flag:
			f.Category = heading
		case *cli.BoolFlag:
			f.Category = heading
		}
	}
	return flags
}
