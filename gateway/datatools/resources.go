package datatools

import (
	"context"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/gateway"
)

// Resources returns FLUID's three resources for the expose of an output port.
func Resources(catalog *gateway.Catalog) []gateway.Resource {
	var resources []gateway.Resource
	for _, e := range catalog.Port() {
		base := "forge://output-port/" + e.ID
		resources = append(resources,
			resource(e, (*contracts.View).ContractYAML, gateway.ResourceInfo{
				URI: base + "/contract.yaml", Name: "contract.fluid.yaml", MIMEType: "application/yaml",
				Description: "The contract, as far as you may see it.",
			}),
			resource(e, (*contracts.View).ExposeJSON, gateway.ResourceInfo{
				URI: base + "/expose.json", Name: e.ID + ".expose.json", MIMEType: "application/json",
				Description: "The expose that this server serves, as far as you may see it.",
			}),
			resource(e, func(*contracts.View) []byte { return []byte(e.Product.Path) }, gateway.ResourceInfo{
				URI: base + "/contract-path", Name: "contract-path", MIMEType: "text/plain",
				Description: "Where the contract's file is.",
			}),
		)
	}
	return resources
}

func resource(e *gateway.Entry, body func(*contracts.View) []byte, info gateway.ResourceInfo) gateway.Resource {
	return gateway.Resource{ResourceInfo: info, Tool: describeTool, Plan: func(call *gateway.Call) gateway.Plan {
		return gateway.Plan{Exposes: []*gateway.Entry{e}, Run: func(_ context.Context, grant *gateway.Grant) (gateway.Answer, error) {
			text := body(call.View(e))
			if len(text) > grant.MaxBytes {
				return gateway.Answer{}, &gateway.TooLarge{Bytes: len(text), Smaller: suggestDescribe(call, e)}
			}
			return gateway.Answer{Text: text}, nil
		}}
	}}
}
