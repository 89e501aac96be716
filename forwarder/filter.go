package forwarder

import (
	"slices"

	"github.com/sluice/sluice/ledger"
)

// Filter selects records. Each list that is not empty must hold the record's value.
type Filter struct {
	Events []string
	// The others are about calls. With any of them and no Events, the only other
	// records are those that say that an allowed call's answer was withheld.
	Decisions, Exposes, Products, Tenants, Tools, Models, Subjects []string
}

// Wants is true of every seal, since a seal kept elsewhere is what shows that an archive was cut.
func (f Filter) Wants(e *Entry) bool {
	aboutCalls := len(f.Decisions)+len(f.Exposes)+len(f.Products)+len(f.Tenants)+len(f.Tools)+len(f.Models)+len(f.Subjects) > 0
	switch {
	case e.Is(ledger.EventSeal):
		return true
	case !admits(f.Events, string(e.Event)):
		return false
	case !aboutCalls:
		return true
	case !e.Is(ledger.EventAccess):
		return len(f.Events) > 0 || e.Is(ledger.EventWithheld) && admits(f.Decisions, string(ledger.Allow))
	}
	call := e.Call()
	selected := func(share ledger.ExposeShare) bool {
		return admits(f.Exposes, share.ExposeID) && admits(f.Products, share.ProductID)
	}
	return admits(f.Decisions, string(call.Decision)) && admits(f.Tenants, call.TenantID) && admits(f.Tools, call.Tool) &&
		admits(f.Models, call.ModelID) && admits(f.Subjects, call.Subject) &&
		(selected(ledger.ExposeShare{ProductID: call.ProductID, ExposeID: call.ExposeID}) || slices.ContainsFunc(call.Exposes, selected))
}

func admits(values []string, value string) bool {
	return len(values) == 0 || slices.Contains(values, value)
}
