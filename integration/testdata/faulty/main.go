// Faulty is Sluice with one more engine, whose driver panics.
package main

import (
	"context"

	"github.com/sluice/sluice/cmd"
	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/dialect"
)

type driver struct{ drivers.Driver }

func (driver) Table(context.Context, *drivers.Source) (*drivers.Table, error) { panic("CANARY") }
func (driver) Close() error                                                   { return nil }

func main() {
	cmd.Main(drivers.Engine{
		Dialect: dialect.Postgres, Platform: "other", Formats: []string{"other"},
		Locate: func(*contracts.Expose, contracts.Binding, drivers.Settings) (drivers.Source, error) {
			return drivers.Source{Connection: "faulty"}, nil
		},
		Open: func(drivers.Source, drivers.Settings) (drivers.Driver, error) { return driver{}, nil },
	})
}
