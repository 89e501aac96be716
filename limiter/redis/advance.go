package redis

import (
	"sync"
	"time"

	"github.com/sluice/sluice/limiter"
)

// An advance is a part of a rate or a budget that Redis has counted already, and
// that this replica hands to its calls with no round trip. Only a busy key that is
// far from its limit gets one. It can only admit: a refusal comes from Redis.
const (
	// reviewEvery is how often advances are asked for and given back. It is short enough to keep the view within its lease.
	reviewEvery = lease / 2
	// advanceTerm is how long an advance is held, and busyCalls how many calls a key needs in that time to get one.
	advanceTerm = 250 * time.Millisecond
	busyCalls   = 8
	// advanceLife is how far ahead Redis dates an advance, so that no call which draws on it stops
	// counting early. advanceUse ends sooner, for clocks that run at different speeds.
	advanceLife = 2 * advanceTerm
	advanceUse  = advanceLife * 9 / 10
	// shortestWindow has buckets as long as advanceLife. In a shorter one, calls would count for much too long.
	shortestWindow = 60 * advanceLife
)

// advances are drawn on by any goroutine. All else is the link's to do.
type advances struct {
	mu       sync.Mutex
	accounts map[key]*account

	// holding counts the accounts that have an advance.
	holding int
	// owed give back what was not drawn. Each is sent at most once.
	owed []*op
}

// account is a key that was used lately.
type account struct {
	// latest is the item of the last call. There have been so many since a time, which wanted so much.
	latest        item
	since         time.Time
	calls, wanted float64

	held advance
}

// advance is none while it is zero.
type advance struct {
	// item has the limit that it was granted under.
	item    item
	left    float64
	asked   time.Time
	receipt limiter.Receipt
}

func (it item) isRate() bool { return it.key.space == rateSpace }

// cost is what a call takes of the item's key.
func (it item) cost() float64 {
	if it.isRate() {
		return 1
	}
	return it.amount
}

// draw pays for a call from an advance on each of its keys, or from none.
func (a *advances) draw(items []item) (receipt limiter.Receipt, paid bool) {
	for _, it := range items {
		if it.isRate() && it.key.window < shortestWindow {
			return receipt, false
		}
	}
	accounts := make([]*account, 0, 8)
	a.mu.Lock()
	defer a.mu.Unlock()
	paid = true
	for _, it := range items {
		account := a.note(it)
		held := &account.held
		paid = paid && held.left >= max(it.cost(), 1) && held.item.limit <= it.limit && within(held.asked, advanceUse)
		accounts = append(accounts, account)
	}
	if !paid {
		return receipt, false
	}
	receipt.At = accounts[0].held.receipt.At
	for i, account := range accounts {
		account.held.left -= items[i].cost()
		// A refund by the earliest time can only leave the tokens counting for longer.
		receipt = limiter.Receipt{Epoch: receipt.Epoch + account.held.receipt.Epoch, At: min(receipt.At, account.held.receipt.At)}
	}
	return receipt, true
}

func (a *advances) note(it item) *account {
	found := a.accounts[it.key]
	if found == nil {
		found = &account{since: time.Now()}
		a.accounts[it.key] = found
	}
	found.latest, found.calls, found.wanted = it, found.calls+1, found.wanted+it.cost()
	return found
}

// review returns the ops that ask for advances, and closes the accounts that are not busy.
func (a *advances) review() (asks []*op) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	for key, account := range a.accounts {
		age := max(now.Sub(account.since), reviewEvery)
		wantedIn := func(d time.Duration) float64 { return account.wanted * d.Seconds() / age.Seconds() }
		due := age >= advanceTerm
		if account.calls >= busyCalls && len(asks) < maxBatch && (due || account.held.left < wantedIn(2*reviewEvery)) {
			ask := &op{kind: opAdvanceBudget, items: []item{account.latest}}
			if account.latest.isRate() {
				ask.kind = opAdvanceRate
			}
			ask.args = [3]float64{wantedIn(advanceLife), busyCalls * account.wanted / account.calls, micros(advanceLife)}
			asks = append(asks, ask)
			account.since, account.calls, account.wanted = now, 0, 0
		} else if due {
			a.giveBack(account)
			delete(a.accounts, key)
		}
	}
	return asks
}

// receive puts what an ask was granted, if anything, in the place of its key's last advance.
func (a *advances) receive(ask *op, asked time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	account := a.accounts[ask.items[0].key]
	a.giveBack(account)
	if r := ask.result; r.code == admitted && r.used > 0 {
		account.held = advance{ask.items[0], r.used, asked, limiter.Receipt{Epoch: r.epochs, At: int64(r.at + micros(advanceLife))}}
		a.holding++
	}
}

// giveBack reports whether anything was left.
func (a *advances) giveBack(account *account) bool {
	if account == nil || account.held.asked.IsZero() {
		return false
	}
	held := account.held
	account.held = advance{}
	a.holding--
	if held.left == 0 {
		return false
	}
	refund := &op{kind: opRefundRate, args: [3]float64{float64(held.receipt.At), held.left}, items: []item{held.item}}
	refund.items[0].epoch = number(held.receipt.Epoch)
	if !held.item.isRate() {
		refund.kind, refund.items[0].amount = opRefund, held.left
	}
	a.owed = append(a.owed, refund)
	return true
}

// recall gives back the advances on some keys, and reports whether anything was left of them.
func (a *advances) recall(items []item) (some bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, it := range items {
		some = a.giveBack(a.accounts[it.key]) || some
	}
	return some
}

func (a *advances) recallAll() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, account := range a.accounts {
		a.giveBack(account)
	}
}
