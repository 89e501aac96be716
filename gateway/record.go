package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/sluice/sluice/gateway/arguments"
	"github.com/sluice/sluice/ledger"
)

var noArguments = json.RawMessage("{}")

// newRecord starts a record with what is known before a caller is.
func (g *Gateway) newRecord(requestID, traceID string, kind AuthKind, origin Origin) *ledger.Access {
	return &ledger.Access{
		ArgumentSummary: noArguments,
		RunID:           g.RunID,
		Version:         g.Version,
		RequestID:       requestID,
		TraceID:         cmp.Or(traceID, requestID),
		AuthKind:        string(kind),
		Client:          origin.Client,
		SourceAddress:   origin.Address,
	}
}

// record describes a call that has ended in an answer, or in the refusal.
func (c *Call) record(refusal *Refusal) *ledger.Access {
	caller, proved := c.request.Caller, c.request.Caller.derived()
	r := c.gateway.newRecord(c.id, c.traceID, caller.AuthKind, c.request.Origin)
	r.Tool = c.name
	r.DurationMs = float64(time.Since(c.started).Microseconds()) / 1000
	r.ModelID, r.UseCase, r.CallerJurisdiction = caller.Model, caller.UseCase, caller.Jurisdiction
	r.Subject, r.Issuer, r.Claims = proved.subject, caller.Issuer, caller.Claims
	r.Email, r.TenantID = proved.email, proved.tenant
	r.ClientCertCN, r.ClientCertFingerprint = proved.certCN, proved.certFingerprint
	if c.plan.Arguments != nil {
		r.ArgumentSummary = arguments.Summary(c.plan.Arguments, c.gateway.AuditValues)
	}
	r.Connection, r.ResultOf = c.connectionName(), c.collected.RequestID
	r.CallerKind, r.ModelSource = caller.Kind, caller.ModelSource
	r.SQL, r.EngineQueryID, r.BytesBilled = c.answer.SQL, c.answer.Cost.QueryID, c.answer.Cost.BytesBilled

	if refusal == nil {
		r.Decision = ledger.Allow
		if c.pending {
			r.Reason = "pending"
		}
		r.Reason = cmp.Or(c.note.Reason, r.Reason)
		r.Tokens, r.Columns, r.RowCount = c.tokens(), c.answer.Columns, c.answer.Rows
		for _, charge := range c.charges {
			r.Spends = append(r.Spends, ledger.Spend{Key: charge.Key, Tokens: charge.Tokens})
		}
	} else {
		r.Decision, r.PolicySource = refusal.Code.recorded()
		r.Reason = cmp.Or(refusal.recordedReason, refusal.Reason, string(refusal.Code))
		r.AnnotatedMessage = cmp.Or(refusal.detail, arguments.RecordedMessage(refusal.Message))
	}
	if c.concealed != nil && refusal != nil {
		r.Decision, r.Reason = ledger.Deny, string(c.decision(c.concealed, ""))
	}
	r.ProductID, r.ContractPath = c.note.ProductID, c.note.ContractPath
	c.gateway.nameExposes(r, c.exposes())
	return r
}

// connectionName is that of the engine whose rows the call is about, if there is one.
func (c *Call) connectionName() string {
	if c.connection != nil {
		return c.connection.name
	}
	return c.collected.Connection
}

// exposes are those that the call was about. One that was refused before it was
// planned is about the port it came to.
func (c *Call) exposes() []*Entry {
	switch {
	case c.concealed != nil:
		return append([]*Entry{c.concealed}, c.plan.Exposes...)
	case c.plan.Exposes != nil:
		return c.plan.Exposes
	default:
		return c.Catalog().Port()
	}
}

// nameExposes lists every expose with its share of the tokens. FLUID's keys
// have room for one, and take the first.
func (g *Gateway) nameExposes(r *ledger.Access, exposes []*Entry) {
	source := "default"
	for i, e := range exposes {
		_, digest := e.Policy()
		r.Exposes = append(r.Exposes, ledger.ExposeShare{
			ProductID: e.Product.ID, ExposeID: e.ID, ContractDigest: digest, Tokens: share(r.Tokens, i, len(exposes)),
		})
		if i > 0 {
			continue
		}
		r.ProductID, r.ExposeID, r.ContractPath = e.Product.ID, e.ID, e.Product.Path
		r.PolicyDigest, r.ContractDigest = e.policyDigest(), digest
		if e.HasAgentPolicy {
			source = "contract"
		}
	}
	if g.RulesFromFlags {
		source = "cli"
	}
	r.PolicySource = cmp.Or(r.PolicySource, source)
}

// commit makes the record durable, and returns the refusal that the caller
// gets: nil only when the answer may leave.
func (c *Call) commit(ctx context.Context, record *ledger.Access, refusal *Refusal) *Refusal {
	g := c.gateway
	if refusal != nil && refusal.Code == RateLimitExceeded && g.floods.absorb(c.callerKey(), record) {
		return refusal
	}
	end := c.stage(ctx, "sluice.ledger")
	err := g.write(ctx, record, c.exposes())
	if end(err); err != nil {
		g.Log.Error("cannot record a call; its answer is withheld", "request_id", c.id, "error", err)
		c.refund(ctx)
		return auditUnavailable()
	}
	if g.Log.Enabled(ctx, slog.LevelDebug) {
		g.Log.Debug("call", "request_id", c.id, "tool", c.knownName(), "decision", record.Decision, "reason", record.Reason)
	}
	if refusal != nil || len(c.charges) == 0 {
		return refusal
	}
	verdict, err := g.Limiter.Confirm(ctx, c.charges, c.charged)
	if refusal = chargeRefusal(c.charges, verdict, err); refusal != nil {
		if err := g.Ledger.Withheld(ctx, c.id, string(refusal.Code)); err != nil {
			g.Log.Error("cannot record that an answer was withheld", "request_id", c.id, "error", err)
		}
	}
	return refusal
}

// refund is best effort: when it fails the budget errs on the safe side.
func (c *Call) refund(ctx context.Context) {
	if len(c.charges) > 0 {
		_ = c.gateway.Limiter.Refund(ctx, c.charges, c.charged)
	}
}

// write puts the policies that a record names in the ledger ahead of it.
func (g *Gateway) write(ctx context.Context, record *ledger.Access, exposes []*Entry) error {
	for _, e := range exposes {
		document, digest := e.Policy()
		if err := g.Ledger.Policy(ctx, digest, document); err != nil {
			return err
		}
	}
	return g.Ledger.Access(ctx, record)
}

// recordOrLog records a refusal that stands whether or not the ledger takes it.
func (g *Gateway) recordOrLog(ctx context.Context, record *ledger.Access) {
	if err := g.write(ctx, record, g.Catalog().Port()); err != nil {
		g.Log.Error("cannot record a refusal", "request_id", record.RequestID, "reason", record.Reason, "error", err)
	}
}

func (d door) RecordAuthFailure(ctx context.Context, kind AuthKind, origin Origin, reason string) {
	g := d.Gateway
	record := g.newRecord(newRequestID(), traceIDOf(remoteParent(ctx, origin)), kind, origin)
	record.Decision, record.Reason, record.PolicySource = ledger.Deny, reason, "authentication"
	g.nameExposes(record, d.offering().catalog.Port())
	if g.Observe != nil {
		g.Observe(Observation{Refused: unauthorized})
	}
	if !g.floods.absorb("address:"+origin.Address, record) {
		g.recordOrLog(context.WithoutCancel(ctx), record)
	}
}
