package redis

import (
	"time"

	"github.com/sluice/sluice/limiter"
)

const (
	// maxWatched is how many of the latest budgets and breakers every reply shows.
	// Each costs Redis a read for each batch, and spares its calls two round trips.
	maxWatched = 8

	// takeFresh is how long after a Take its reply can answer a Check. A gateway
	// call makes one after the other, so the Check sees all that preceded the call.
	takeFresh = 10 * time.Millisecond

	// lease is how long after Redis showed an epoch a Confirm can rely on it. A
	// rebuild begins after the epoch is lost, and waits rebuildDelay before it reads
	// the ledger. So it cannot miss a record that was there within the lease. The
	// difference between the two allows for clocks that run at different speeds.
	lease        = 100 * time.Millisecond
	rebuildDelay = 120 * time.Millisecond
)

// view is what the last reply showed. It can only admit: a refusal comes from Redis.
type view struct {
	// sent is when the request left, and took when the last Take was answered.
	sent, took time.Time
	shown      []*op
	// busy is true while the replica holds an advance. Its calls may then make no round trip, so a lease must do for a Check too.
	busy bool
}

// watch notes the keys that ops use, and returns the ops that show the latest ones.
func (k *link) watch(ops []*op) []*op {
	for _, o := range ops {
		if o.kind != opCheck && o.kind != opCharge && o.kind != opAdvanceBudget {
			continue
		}
		for _, it := range o.items {
			k.watched.Add(it.key, struct{}{})
		}
		if o.key.space == breakerSpace {
			k.watched.Add(o.key, struct{}{})
		}
	}
	shows := make([]*op, 0, k.watched.Len())
	for _, watched := range k.watched.Keys() {
		show := &op{kind: opShowBudget, key: watched}
		if watched.space == breakerSpace {
			show.kind = opShowBreaker
		}
		shows = append(shows, show)
	}
	return shows
}

// find returns a budget that is not lost, or a breaker that is closed.
func (v *view) find(space, name string) (result, bool) {
	for _, o := range v.shown {
		if o.key.name == name && o.key.space == space {
			return o.result, o.result.code == admitted
		}
	}
	return result{}, false
}

func (v *view) admits(breaker limiter.Breaker, budgets []limiter.Budget, need int64) bool {
	if _, closed := v.find(breakerSpace, breaker.Key); breaker.Threshold > 0 && !closed {
		return false
	}
	for _, budget := range budgets {
		if shown, ok := v.find(budgetSpace, budget.Key); !ok || shown.used+float64(need) > float64(budget.Limit) {
			return false
		}
	}
	return v.busy && within(v.sent, lease) || within(v.took, takeFresh)
}

func (v *view) confirms(budgets []item) bool {
	for _, budget := range budgets {
		if shown, ok := v.find(budgetSpace, budget.key.name); !ok || number(shown.epochs) != budget.epoch {
			return false
		}
	}
	return within(v.sent, lease)
}

// within asks both clocks: the monotonic one stands still while the machine is
// suspended, and the wall clock can be set back.
func within(since time.Time, d time.Duration) bool {
	now := time.Now()
	return now.Sub(since) < d && now.Round(0).Sub(since) < d
}
