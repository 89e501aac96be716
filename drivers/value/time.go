package value

import (
	"bytes"
	"strconv"
	"time"
)

// UTC ends a time that has a zone.
const UTC = "+00:00"

// AppendInfinity appends a date or timestamp that is later, or earlier, than all others.
func AppendInfinity(dst []byte, earlier bool) []byte {
	if earlier {
		return append(dst, `"-infinity"`...)
	}
	return append(dst, `"infinity"`...)
}

// AppendDate appends the day of t in UTC.
func AppendDate(dst []byte, t time.Time) []byte {
	dst, end := appendDay(dst, t.UTC())
	return append(dst, end...)
}

// AppendTimestamp appends t in UTC, and says so if it is zoned.
func AppendTimestamp(dst []byte, t time.Time, zoned bool) []byte {
	t = t.UTC()
	dst, end := appendDay(dst, t)
	dst = appendClock(append(dst, ' '), t.Sub(t.Truncate(24*time.Hour)))
	if zoned {
		dst = append(dst, UTC...)
	}
	return append(dst, end...)
}

// AppendTime appends a time of day.
func AppendTime(dst []byte, sinceMidnight time.Duration) []byte {
	return append(appendClock(append(dst, '"'), sinceMidnight), '"')
}

// AppendZonedTime appends, in UTC, a time of day in the zone that lies east of UTC by offset.
func AppendZonedTime(dst []byte, sinceMidnight, offset time.Duration) []byte {
	const day = 24 * time.Hour
	return append(appendClock(append(dst, '"'), (sinceMidnight-offset+day)%day), UTC+`"`...)
}

// AppendInterval appends an ISO 8601 duration in which each part has its own sign.
func AppendInterval(dst []byte, months, days, micros int64) []byte {
	if months == 0 && days == 0 && micros == 0 {
		return append(dst, `"PT0S"`...)
	}
	const second, minute, hour = 1_000_000, 60_000_000, 3_600_000_000
	dst = appendPart(append(dst, `"P`...), months/12, 'Y')
	dst = appendPart(appendPart(dst, months%12, 'M'), days, 'D')
	if micros != 0 {
		dst = appendPart(append(dst, 'T'), micros/hour, 'H')
		dst = appendPart(dst, micros%hour/minute, 'M')
	}
	if micros %= minute; micros != 0 {
		if micros < 0 {
			dst, micros = append(dst, '-'), -micros
		}
		dst = strconv.AppendInt(dst, micros/second, 10)
		dst = append(appendFraction(dst, time.Duration(micros%second)*time.Microsecond), 'S')
	}
	return append(dst, '"')
}

func appendPart(dst []byte, n int64, unit byte) []byte {
	if n == 0 {
		return dst
	}
	return append(strconv.AppendInt(dst, n, 10), unit)
}

// appendDay opens a string, and returns the text that must close it.
func appendDay(dst []byte, t time.Time) (_ []byte, end string) {
	year, month, day := t.Date()
	end = `"`
	if year < 1 {
		year, end = 1-year, ` BC"`
	}
	dst = appendPadded(append(dst, '"'), int64(year), 1000)
	dst = appendPadded(append(dst, '-'), int64(month), 10)
	return appendPadded(append(dst, '-'), int64(day), 10), end
}

func appendClock(dst []byte, d time.Duration) []byte {
	dst = appendPadded(dst, int64(d/time.Hour), 10)
	dst = appendPadded(append(dst, ':'), int64(d/time.Minute%60), 10)
	dst = appendPadded(append(dst, ':'), int64(d/time.Second%60), 10)
	return appendFraction(dst, d%time.Second)
}

func appendFraction(dst []byte, d time.Duration) []byte {
	if d == 0 {
		return dst
	}
	return bytes.TrimRight(appendPadded(append(dst, '.'), int64(d), 1e8), "0")
}

// appendPadded writes n with as many digits as the power of ten has.
func appendPadded(dst []byte, n, power int64) []byte {
	for ; power > 1 && n < power; power /= 10 {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, n, 10)
}
