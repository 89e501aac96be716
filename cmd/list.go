package cmd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/gateway/datatools"
)

type listedExpose struct {
	ExposeID        string `json:"exposeId"`
	Kind            string `json:"kind"`
	Title           string `json:"title"`
	Platform        string `json:"platform"`
	Format          string `json:"format"`
	TableReference  string `json:"tableReference"`
	HasSemantics    bool   `json:"hasSemantics"`
	HasMCPOverrides bool   `json:"hasMcpOverrides"`
}

func listCommand() *cli.Command {
	var o contractOptions
	var asJSON bool
	return &cli.Command{
		Name:        "list",
		Usage:       "list a contract's exposes",
		ArgsUsage:   "CONTRACT",
		Description: "Example: sluice list orders.fluid.yaml --json",
		Flags:       append(o.flags(), jsonFlag(&asJSON)),
		Action: func(c *cli.Context) error {
			args, err := positional(c, 1, 1)
			if err != nil {
				return err
			}
			product, err := o.load(c, args[0])
			if err != nil {
				return err
			}
			var listing struct {
				Exposes []listedExpose `json:"exposes"`
			}
			for _, e := range product.Exposes {
				listing.Exposes = append(listing.Exposes, listedExpose{
					e.ID, e.Kind, e.Title, e.Binding.Platform, e.Binding.Format, displayedTable(e.Binding), datatools.HasSemantics(e), e.HasMCP(),
				})
			}
			if asJSON {
				return printJSON(c.App.Writer, listing)
			}
			table := tabwriter.NewWriter(c.App.Writer, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "EXPOSE\tKIND\tBINDING\tTABLE\tTITLE")
			for _, e := range listing.Exposes {
				fmt.Fprintf(table, "%s\t%s\t%s/%s\t%s\t%s\n", e.ExposeID, e.Kind, e.Platform, e.Format, e.TableReference, e.Title)
			}
			return table.Flush()
		},
	}
}

// displayedTable names an expose's data as FLUID's list does, with or without a driver for it.
func displayedTable(b contracts.Binding) string {
	at := b.Location
	table := cmp.Or(at["table"], at["name"])
	var parts []string
	switch b.Format {
	case "bigquery_table":
		parts = []string{at["project"], at["dataset"], table}
	case "snowflake_table":
		parts = []string{at["database"], at["schema"], table}
	case "csv", "parquet", "json":
		parts = []string{at["path"]}
	}
	return cmp.Or(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "."), table, "<unknown>")
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
