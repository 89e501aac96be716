package drivers_test

import (
	"errors"
	"testing"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/dialect"
	"github.com/sluice/sluice/drivers/drivertest"
)

func outside(formats ...string) drivers.Engine {
	return drivers.Engine{
		Dialect: dialect.Postgres, Platform: "outside", Formats: formats,
		Locate: func(_ *contracts.Expose, b contracts.Binding, _ drivers.Settings) (drivers.Source, error) {
			if b.Location["table"] == "" {
				return drivers.Source{}, errors.New("no table")
			}
			return drivers.Source{Reference: b.Location["table"]}, nil
		},
		Open: func(drivers.Source, drivers.Settings) (drivers.Driver, error) { return nil, drivers.ErrClosed },
	}
}

func TestRegistry(t *testing.T) {
	registry, err := drivers.NewRegistry(outside("a"), outside("b", "c"))
	if err != nil {
		t.Fatal(err)
	}
	settings := drivers.Settings{LookupEnv: func(name string) (string, bool) { return "orders", name == "SET" }}
	expose := func(format, table string) *contracts.Expose {
		return &contracts.Expose{ID: "sales", Binding: contracts.Binding{Platform: "outside", Format: format, Location: map[string]string{"table": table}}}
	}

	e := expose("c", "{{ env.SET }}")
	engine, source, err := registry.Locate(e, settings)
	if err != nil || engine.Formats[0] != "b" || source.Reference != "orders" || source.Expose != e || source.Binding.Location["table"] != "orders" {
		t.Errorf("got %v and %v (error: %v)", engine, source, err)
	}
	for want, e := range map[string]*contracts.Expose{
		"outside/a, outside/b, outside/c": expose("d", "t"), "UNSET": expose("a", "{{ env.UNSET }}"), "no table": expose("a", ""),
	} {
		_, _, err := registry.Locate(e, settings)
		drivertest.ExpectError(t, err, drivers.BadSource, `"sales"`, want)
	}
}

func TestRegistryRefusesBadEngines(t *testing.T) {
	for _, engines := range [][]drivers.Engine{{outside("a"), outside("A")}, {outside()}, {{Platform: "outside", Formats: []string{"a"}}}} {
		if _, err := drivers.NewRegistry(engines...); err == nil {
			t.Errorf("%v were registered", engines)
		}
	}
}
