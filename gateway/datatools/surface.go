package datatools

import "github.com/sluice/sluice/gateway"

// Surface is all that a catalog is offered through. A port has FLUID's tools alone.
func (o Options) Surface(catalog *gateway.Catalog) gateway.Surface {
	surface := gateway.Surface{Tools: Tools(catalog, o), Resources: Resources(catalog), Guide: Guide}
	if !catalog.IsPort() {
		surface.Tools = append(surface.Tools, gateway.WaitTool())
	}
	return surface
}
