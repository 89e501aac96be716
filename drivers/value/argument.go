package value

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/drivers"
)

// Parameter is the type that an argument's place calls for, as far as it takes
// to tell that an engine would round the argument, or guess at its meaning. The
// zero value accepts nothing.
type Parameter struct {
	holds func(text string) bool
	want  string
}

// Check refuses arguments that their parameters do not hold exactly. A text
// that passes may still be rejected by the engine, as 2024-02-31 is.
func Check(parameters []Parameter, args []string) error {
	if len(parameters) != len(args) {
		return drivers.Errorf(drivers.Invalid, "the statement takes %d arguments and was given %d", len(parameters), len(args))
	}
	for i, p := range parameters {
		if p.holds == nil {
			return drivers.Errorf(drivers.Invalid, "a value is compared with a type that cannot be given as text: filter on a column of a simple type")
		}
		if !p.holds(args[i]) {
			return drivers.Errorf(drivers.Invalid, "a value of a filter, or of the row filter, does not fit the type that it is compared with: give %s", p.want)
		}
	}
	return nil
}

const (
	dayPattern  = `\d{4,7}-\d\d-\d\d`
	zonePattern = `(Z|[+-]\d\d(:?\d\d)?)?`
	utcPattern  = `(Z|[+-]00(:?00)?)?`
)

var (
	// Verbatim is a type that the engine reads exactly or rejects, such as text or a UUID.
	Verbatim = Parameter{holds: func(string) bool { return true }}
	// Integer is any whole number type.
	Integer = Parameter{holds: isInteger, want: "a whole number"}
	// Date is a day with no time.
	Date = matching(dayPattern+`( BC)?|-?infinity`, "a date such as 2024-01-02")
	// Interval has a resolution of one microsecond.
	Interval = matching(`P(-?\d+[YMD])*(T(-?\d+[HM])*(-?\d+(\.\d{1,6})?S)?)?|(-?\d+ [a-z]+ ?)+`, "a duration such as P1M2DT3H")
)

// Short is a text type that the engine cuts to a number of bytes.
func Short(limit int) Parameter {
	return Parameter{func(text string) bool { return len(text) <= limit }, fmt.Sprintf("at most %d bytes", limit)}
}

// Decimal is a number with a fixed count of digits after the point.
func Decimal(scale int) Parameter {
	return Parameter{func(text string) bool {
		_, exponent, ok := significant(text)
		return ok && -exponent <= scale
	}, fmt.Sprintf("a number with at most %d digits after the point", scale)}
}

// Float is a float of 32 or 64 bits. It holds the numbers that AppendFloat writes.
func Float(bits int) Parameter {
	return Parameter{func(text string) bool {
		if text == "NaN" || text == "Infinity" || text == "-Infinity" {
			return true
		}
		digits, exponent, ok := significant(text)
		f, err := strconv.ParseFloat(text, bits)
		keptDigits, keptExponent, _ := significant(strconv.FormatFloat(f, 'e', -1, bits))
		return ok && err == nil && digits == keptDigits && exponent == keptExponent
	}, fmt.Sprintf("a number with no more digits than a %d-bit float keeps", bits)}
}

var (
	timePattern      = regexp.MustCompile(`^` + clockPattern + `$`)
	timestampPattern = regexp.MustCompile(`^(?:` + dayPattern + `(?:[ T]` + clockPattern + `)?(?: BC)?|-?infinity)$`)
	utc              = regexp.MustCompile(`^` + utcPattern + `$`)
)

const clockPattern = `\d\d:\d\d(?::[0-5]\d(?:\.(\d+))?)?` + zonePattern

// Time is a time of day that keeps some digits of a second.
func Time(digits int, zoned bool) Parameter {
	return clock(timePattern, "a time such as 03:04:05", digits, zoned)
}

// Timestamp is a day and a time that keeps some digits of a second.
func Timestamp(digits int, zoned bool) Parameter {
	return clock(timestampPattern, "a timestamp such as 2024-01-02 03:04:05", digits, zoned)
}

// clock refuses an offset for a type without a zone, because engines drop it unapplied.
func clock(pattern *regexp.Regexp, want string, digits int, zoned bool) Parameter {
	if !zoned {
		want += ", with no offset"
	}
	return Parameter{func(text string) bool {
		parts := pattern.FindStringSubmatch(text)
		return parts != nil && len(strings.TrimRight(parts[1], "0")) <= digits && (zoned || utc.MatchString(parts[2]))
	}, fmt.Sprintf("%s, to at most %d digits of a second", want, digits)}
}

func matching(pattern, want string) Parameter {
	return Parameter{regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString, want}
}

func isInteger(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}

var numberPattern = regexp.MustCompile(`^[+-]?(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,4}))?$`)

// significant reduces a number's magnitude to digits × 10^exponent, with no
// zero at either end of the digits.
func significant(text string) (digits string, exponent int, ok bool) {
	parts := numberPattern.FindStringSubmatch(text)
	if parts == nil || parts[1]+parts[2] == "" {
		return "", 0, false
	}
	all := strings.TrimLeft(parts[1]+parts[2], "0")
	if digits = strings.TrimRight(all, "0"); digits == "" {
		return "", 0, true
	}
	exponent, _ = strconv.Atoi(parts[3]) // an absent exponent is zero
	return digits, exponent - len(parts[2]) + len(all) - len(digits), true
}
