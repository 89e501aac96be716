package memory

// receiptsKept is how many later charges a receipt is sure to outlast. Without
// its receipt a repeat is charged again and a refund gives nothing back: both
// err on the side of the budget.
const receiptsKept = 1 << 15

// receipt is how a charge went.
type receipt struct {
	refusal
	at int64
}

// receipts keeps the newest receipts by id. Two maps take turns, which unlike
// an LRU list allocates nothing for an entry.
type receipts struct {
	newer, older map[string]receipt
}

func (r *receipts) get(id string) (receipt, bool) {
	found, ok := r.newer[id]
	if !ok {
		found, ok = r.older[id]
	}
	return found, ok
}

func (r *receipts) put(id string, made receipt) {
	if len(r.newer) == receiptsKept {
		clear(r.older)
		r.newer, r.older = r.older, r.newer
	}
	if r.newer == nil {
		r.newer = map[string]receipt{}
	}
	r.newer[id] = made
}

func (r *receipts) drop(id string) {
	delete(r.newer, id)
	delete(r.older, id)
}
