package forwarder

import "github.com/sluice/sluice/ledger"

// Summary is what people search calls by. Its keys are fixed, so it suits a
// receiver that indexes every key that it sees.
type Summary struct {
	RequestID string          `json:"requestId,omitempty"`
	Decision  ledger.Decision `json:"decision,omitempty"`
	Reason    string          `json:"reason,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	ProductID string          `json:"productId,omitempty"`
	ExposeID  string          `json:"exposeId,omitempty"`
	ModelID   string          `json:"modelId,omitempty"`
	UseCase   string          `json:"useCase,omitempty"`
	Subject   string          `json:"subject,omitempty"`
	TenantID  string          `json:"tenantId,omitempty"`
	RowCount  int             `json:"rowCount"`
	Tokens    int64           `json:"tokens"`
}

// Summary is zero for a record that is no call.
func (e *Entry) Summary() Summary {
	c := e.Call()
	return Summary{c.RequestID, c.Decision, c.Reason, c.Tool, c.ProductID, c.ExposeID, c.ModelID, c.UseCase, c.Subject, c.TenantID, c.RowCount, c.Tokens}
}
