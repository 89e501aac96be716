package redis

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"time"
)

// A request is one binary argument, and its reply one string, because Redis
// spends more on converting separate arguments than on deciding the calls.
// Numbers are little-endian float64, Lua's only kind; positions and counts are
// uint32; positions start at 1; times are microseconds.
//
//	request: sequence, nonce, time since the last primary was seen, then each op
//	op:      kind (a byte), key position, three numbers, item count, then each item
//	item:    key position, limit, amount, epoch
//	reply:   sequence, time, then each op's result, then the primary's id if it was read
//	result:  code (a byte), item position, wait, used, epoch count, then each epoch

// keyPrefix holds the version of everything that is stored.
const keyPrefix = "sluice:1:"

// key is a Redis key, not yet spelt out. The zero value is no key.
type key struct {
	space  string
	name   string
	window time.Duration
}

// The spaces of keys.
const (
	rateSpace    = "rate:"
	budgetSpace  = "budget:"
	breakerSpace = "breaker:"
)

const (
	replyPrefix   = keyPrefix + "reply:"
	generationKey = keyPrefix + "generation"
	replicasKey   = keyPrefix + "replicas"
)

func (k key) String() string {
	if k.space == rateSpace {
		return keyPrefix + k.space + strconv.FormatFloat(micros(k.window), 'f', 0, 64) + ":" + k.name
	}
	return keyPrefix + k.space + k.name
}

// micros rounds up, so that nothing stops counting early.
func micros(d time.Duration) float64 {
	if d <= 0 {
		return 0
	}
	return float64((d-1)/time.Microsecond + 1)
}

// kind is a position in batch.lua's table of operations.
type kind byte

const (
	opTake kind = iota + 1
	opCheck
	opOutage
	opProbeFailed
	opProbePassed
	opProbeAbandoned
	opCharge
	opRefund
	opClaim
	opInstall
	opShowBudget
	opShowBreaker
	opHeartbeat
	opPeekRates
	opPeekBudgets
	opAdvanceRate
	opAdvanceBudget
	opRefundRate
)

type op struct {
	kind  kind
	key   key
	args  [3]float64
	items []item

	result result
	done   chan error
}

// item is a budget and its tokens, a rate with its window as the amount, or a
// bucket of history with its time as the limit.
type item struct {
	key                  key
	limit, amount, epoch float64
}

type code byte

const (
	admitted code = iota + 1
	probe
	refused
	breakerOpen
	lost
)

type result struct {
	code           code
	position       int
	at, wait, used float64
	// epochs are eight bytes each. A peek has three numbers for each item in their place.
	epochs string
}

// request is the keys and the argument of one script call.
type request struct {
	keys      []string
	positions map[key]uint32
	body      []byte
}

func (r *request) begin(replica string, header ...float64) {
	clear(r.positions)
	r.keys = append(r.keys[:0], replyPrefix+replica, generationKey, replicasKey)
	r.body = r.body[:0]
	r.numbers(header...)
}

func (r *request) add(o *op) {
	r.body = append(r.body, byte(o.kind))
	r.key(o.key)
	r.numbers(o.args[:]...)
	r.body = binary.LittleEndian.AppendUint32(r.body, uint32(len(o.items)))
	for _, it := range o.items {
		r.key(it.key)
		r.numbers(it.limit, it.amount, it.epoch)
	}
}

func (r *request) key(k key) {
	position, known := r.positions[k]
	if !known && k != (key{}) {
		r.keys = append(r.keys, k.String())
		position = uint32(len(r.keys))
		r.positions[k] = position
	}
	r.body = binary.LittleEndian.AppendUint32(r.body, position)
}

func (r *request) numbers(values ...float64) {
	for _, v := range values {
		r.body = binary.LittleEndian.AppendUint64(r.body, math.Float64bits(v))
	}
}

const (
	numberSize = 8
	resultSize = 1 + 4 + 2*numberSize + 4
)

var errBadReply = errors.New("the script's reply does not fit its request: something else is writing the keys " + keyPrefix + "*")

// readReply gives each op its result, and returns the primary's id.
func readReply(reply string, sequence float64, ops []*op) (string, error) {
	if len(reply) < 2*numberSize || number(reply) != sequence {
		return "", errBadReply
	}
	at, reply := number(reply[numberSize:]), reply[2*numberSize:]
	for _, o := range ops {
		if len(reply) < resultSize {
			return "", errBadReply
		}
		end := resultSize + numberSize*count(reply[21:])
		if len(reply) < end {
			return "", errBadReply
		}
		o.result = result{code(reply[0]), count(reply[1:]), at, number(reply[5:]), number(reply[13:]), reply[resultSize:end]}
		reply = reply[end:]
	}
	return reply, nil
}

func number(s string) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64([]byte(s[:numberSize])))
}

func count(s string) int { return int(binary.LittleEndian.Uint32([]byte(s[:4]))) }
