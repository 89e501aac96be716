package gateway

import (
	"slices"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/ledger"
)

// These two tables explain every refusal. The refusals take their standard
// wording from them, and the manual and docs/tools.md are made from them.

const (
	waitAndRepeat = "Wait retry_after_seconds, then make the same call again."
	tellOperator  = "Do not retry. Tell the user, and give them the request_id for the gateway's operator."
	narrowIt      = "Ask for less: use query with fewer dimensions, a filter or a lower limit."
	askOwner      = "Do not retry under another identity. Tell the user, who can ask the data's owner for access."
)

// Class explains a Code.
type Class struct {
	Code  Code
	Cause string
	// Remedy is the instruction of a refusal that has none more particular.
	Remedy string
	// denial is true when the ledger has it as a decision, not as a failure.
	// source is then its policySource, unless that is the contract.
	denial bool
	source string
}

// Classes has every Code that a caller can get.
var Classes = []Class{
	{Code: QueryValidationError, Cause: "A wrong argument, name, value or statement, or a faulty expression in the contract.",
		Remedy: "Make the next_call if it asks what you meant, or correct the call."},
	{Code: AgentPolicyDenied, Cause: "The policy or the operator does not admit the call.",
		Remedy: "Follow the remedy for its reason.", denial: true},
	{Code: RowFilterIdentityMissing, Cause: "The rows are filtered by an attribute that the caller has not proved.",
		Remedy: "Ask the user for a token that has the attribute, or to add it with --as."},
	{Code: ToolNotAllowed, Cause: "There is no such tool.", Remedy: "Use a tool from tools/list.", denial: true},
	{Code: ResourceNotFound, Cause: "There is no such resource.", Remedy: "Use a URI from resources/list."},
	{Code: RateLimitExceeded, Cause: "Too many calls were made.", Remedy: waitAndRepeat, denial: true, source: "rate-limit"},
	{Code: TokenBudgetExceeded, Cause: "The answer is too large for one call, or for what is left of a budget.",
		Remedy: narrowIt, denial: true, source: "token-budget"},
	{Code: QueryTimeout, Cause: "The query ran too long.", Remedy: narrowIt},
	{Code: Overloaded, Cause: "Too many calls are waiting for the engine, or too many slow ones are pending.",
		Remedy: waitAndRepeat + " Make fewer calls at once.", denial: true, source: "concurrency"},
	{Code: EngineUnavailable, Cause: "The engine cannot be reached, or failed.", Remedy: waitAndRepeat},
	{Code: CircuitOpen, Cause: "Calls are paused after outages of the engine.", Remedy: waitAndRepeat, denial: true, source: "circuit-breaker"},
	{Code: UnsupportedBindingError, Cause: "The binding is faulty, or the data does not match the contract.", Remedy: tellOperator},
	{Code: PullPending, Cause: "The file or table is not there yet, or is still loading. The key missing names it.",
		Remedy: waitAndRepeat + " If it is still missing then, tell the user. Do not report that there are no rows."},
	{Code: ResultUnavailable, Cause: "The result of a pending call can no longer be fetched.", Remedy: "Make the original call again."},
	{Code: LimiterUnavailable, Cause: "The limits cannot be checked.", Remedy: waitAndRepeat},
	{Code: AuditUnavailable, Cause: "The call could not be recorded, or the policies could not be confirmed as current.", Remedy: waitAndRepeat},
	{Code: Cancelled, Cause: "The client cancelled the call, or left.", Remedy: "Make the call again if you still need its answer."},
	{Code: InternalError, Cause: "A fault in the gateway.", Remedy: tellOperator},
}

func (c Code) class() Class {
	if i := slices.IndexFunc(Classes, func(class Class) bool { return class.Code == c }); i >= 0 {
		return Classes[i]
	}
	return Class{Code: c, Remedy: tellOperator}
}

// recorded returns a class's decision in the ledger, and its policySource where that is not the contract's.
func (c Code) recorded() (ledger.Decision, string) {
	if class := c.class(); class.denial {
		return ledger.Deny, class.source
	}
	return ledger.ToolError, ""
}

// The reasons that are not a contract's.
const (
	suspended   contracts.Reason = "caller-suspended"
	rateUsedUp  contracts.Reason = "rate-limit-exceeded"
	budgetSpent contracts.Reason = "token-budget-exceeded"
	pastTheCap  contracts.Reason = "per-request-cap"
)

// Ground explains the word that a refusal's "reason" starts with.
type Ground struct {
	Reason contracts.Reason
	Code   Code
	Cause  string
	Remedy string
	// about is the caller's attribute that is missing, or not admitted.
	about string
}

// Grounds has every reason that a caller can get.
var Grounds = []Ground{
	{suspended, AgentPolicyDenied, "An operator has suspended your subject, tenant or model.", tellOperator, ""},
	{contracts.ToolNotAllowed, AgentPolicyDenied, "The operator has turned this tool off.", "Use a tool from tools/list.", ""},
	{contracts.MissingJurisdiction, AgentPolicyDenied, "This data may not leave its jurisdiction, and yours is not verified.",
		"Ask the user for a token that has a jurisdiction claim.", ""},
	{contracts.InDeniedJurisdiction, AgentPolicyDenied, "The contract denies your jurisdiction.", askOwner, "jurisdiction"},
	{contracts.NotInAllowedJurisdictions, AgentPolicyDenied, "This data may not be read from your jurisdiction.", askOwner, "jurisdiction"},
	{contracts.MissingModel, AgentPolicyDenied, "The contract has rules about models, and yours is not known.",
		"Ask the user to supply the model: in the token, in their MCP client, or with --as.", "model"},
	{contracts.InDeniedModels, AgentPolicyDenied, "The contract denies your model.", askOwner, "model"},
	{contracts.NotInAllowedModels, AgentPolicyDenied, "The contract does not admit your model.", askOwner, "model"},
	{contracts.MissingUseCase, AgentPolicyDenied, "The contract admits only certain use cases, and yours is not known.",
		"Ask the user to supply the use_case: in the token, in their MCP client, or with --as.", "use_case"},
	{contracts.InDeniedUseCases, AgentPolicyDenied, "The contract denies your use case.", askOwner, "use_case"},
	{contracts.NotInAllowedUseCases, AgentPolicyDenied, "The contract does not admit your use case.", askOwner, "use_case"},
	{contracts.NotAReader, AgentPolicyDenied, "You are not among the readers of this data.", askOwner, ""},
	{rateUsedUp, RateLimitExceeded, "The calls of a window are used up.", waitAndRepeat, ""},
	{budgetSpent, TokenBudgetExceeded, "Too few of the last 24 hours' tokens are left.", "Ask for less, or wait retry_after_seconds.", ""},
	{pastTheCap, TokenBudgetExceeded, "The answer is larger than one call may return.", "Make the next_call, which asks for what fits.", ""},
}

func groundOf(reason contracts.Reason) Ground {
	if i := slices.IndexFunc(Grounds, func(g Ground) bool { return g.Reason == reason }); i >= 0 {
		return Grounds[i]
	}
	return Ground{Reason: reason, Cause: "The policy does not admit you.", Remedy: askOwner}
}
