package gateway

import "time"

// Observation is how a call ended, for metrics. It holds nothing that a caller chose.
type Observation struct {
	// Tool is empty for a failed authentication, and for a tool that does not exist.
	Tool string
	// Refused is empty for an answer.
	Refused  Code
	Tokens   int64
	Duration time.Duration
}

// unauthorized is observed for a request that never became a call.
const unauthorized Code = "Unauthorized"

// knownName is the call's name, unless the caller made that up.
func (c *Call) knownName() string {
	if c.name == readResource || c.offering.tools[c.name] != nil {
		return c.name
	}
	return ""
}

func (c *Call) observe(refusal *Refusal) {
	if c.gateway.Observe == nil {
		return
	}
	o := Observation{Tool: c.knownName(), Duration: time.Since(c.started)}
	if refusal != nil {
		o.Refused = refusal.Code
	} else {
		o.Tokens = c.tokens()
	}
	c.gateway.Observe(o)
}
