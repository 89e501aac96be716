package datatools

import (
	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/manual"
)

// Surface is all that a catalog is offered through. It is the same for every
// catalog, whatever its size. A port has FLUID's tools and resources alone.
func (o Options) Surface(catalog *gateway.Catalog) gateway.Surface {
	if catalog.IsPort() {
		return gateway.Surface{Tools: Tools(catalog, o), Resources: Resources(catalog), Guide: manual.PortInstructions}
	}
	exposes := make([]*contracts.Expose, len(catalog.Entries()))
	for i, e := range catalog.Entries() {
		exposes[i] = e.Expose
	}
	return gateway.Surface{
		Tools:     append(Tools(catalog, o), findData(o.Finder.Index(exposes)), getUsage(), manual.Tool(), gateway.WaitTool()),
		Resources: []gateway.Resource{manual.Resource()},
		Guide:     manual.CatalogInstructions,
	}
}
