// Package demo walks the official MCP client through the built-in example, served
// by this same program over stdio. Everything that it prints is a real answer.
package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/google/renameio/v2"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/contracts/examples"
)

// Demo is one run of the walk.
type Demo struct {
	// Program is the path of the sluice binary.
	Program  string
	StateDir string
	Out      io.Writer
}

type step struct {
	caption    string
	as         []string
	tool, args string
	refused    bool
}

var steps = []step{
	{
		caption: "An agent of the tenant north samples the data. Emails are redacted, cards are\ncut to four digits, the margin column is gone, and so are south's rows.",
		as:      []string{"tenant_id=north"}, tool: "sample", args: `{"limit":3,"format":"arrays"}`,
	},
	{
		caption: "An agent of the tenant south makes the same call, and gets its own rows only.",
		as:      []string{"tenant_id=south"}, tool: "sample", args: `{"limit":3,"format":"arrays"}`,
	},
	{
		caption: "North asks for a metric that the contract defines. It counts north's rows alone.",
		as:      []string{"tenant_id=north"}, tool: "query", args: `{"metric":"revenue","dimensions":["country"],"format":"arrays"}`,
	},
	{
		caption: "An agent that gathers training data is refused, and told why.",
		as:      []string{"tenant_id=north", "use_case=training"}, tool: "sample", args: `{}`, refused: true,
	},
}

// Run plays the demo. The example stays in the state directory, for the client
// configuration that it prints.
func (d Demo) Run(ctx context.Context) error {
	contract, err := d.unpack()
	if err != nil {
		return err
	}
	fmt.Fprintf(d.Out, "Sluice serves data to AI agents under a contract. This one governs a CSV file of orders:\n  %s\n", contract)
	for i, s := range steps {
		d.caption(i+1, s.caption)
		fmt.Fprintf(d.Out, "   > %s %s   as %s\n\n", s.tool, s.args, strings.Join(s.as, " "))
		if err := d.play(ctx, contract, s); err != nil {
			return err
		}
	}

	d.caption(len(steps)+1, "Each call was on disk before its answer left, in a chained and signed ledger.")
	for _, args := range [][]string{{"audit", "tail", "-n", fmt.Sprint(len(steps))}, {"audit", "verify"}} {
		output, err := d.command(ctx, args...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		fmt.Fprintf(d.Out, "   $ sluice %s\n%s\n", strings.Join(args, " "), indent(string(output)))
	}

	fmt.Fprint(d.Out, "To try it yourself, paste this into your MCP client's configuration:\n\n")
	return d.printConfiguration(contract)
}

func (d Demo) unpack() (contract string, err error) {
	root := filepath.Join(d.StateDir, "demo")
	return filepath.Join(root, examples.Orders), fs.WalkDir(examples.Files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.MkdirAll(filepath.Join(root, path), 0o700)
		}
		content, err := examples.Files.ReadFile(path)
		if err != nil {
			return err
		}
		return renameio.WriteFile(filepath.Join(root, path), content, 0o600)
	})
}

func (d Demo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.Program, append(args, "--state-dir", d.StateDir)...)
	cmd.Env = append(os.Environ(), "FLUID_RUN_ID=demo")
	return cmd
}

func serveArguments(contract string, as []string) []string {
	args := []string{"serve", contract}
	for _, pair := range as {
		args = append(args, "--as", pair)
	}
	return args
}

// play starts a server for the step's caller, as an editor would.
func (d Demo) play(ctx context.Context, contract string, s step) error {
	var stderr bytes.Buffer
	server := d.command(ctx, serveArguments(contract, s.as)...)
	server.Stderr = &stderr
	client := mcp.NewClient(&mcp.Implementation{Name: "sluice-demo", Version: "1"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: server}, nil)
	if err != nil {
		return fmt.Errorf("the demo's server did not start: %w\n%s", err, &stderr)
	}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: s.tool, Arguments: json.RawMessage(s.args)})
	if err := errors.Join(err, session.Close()); err != nil {
		return fmt.Errorf("%w\n%s", err, &stderr)
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != s.refused {
		return fmt.Errorf("%s did not answer as the contract says: %s", s.tool, text)
	}
	return d.show(text)
}

func (d Demo) show(text string) error {
	var answer struct {
		Columns                []string
		Rows                   [][]json.RawMessage
		Error, Reason, Message string
		Instructions           []string
	}
	if err := json.Unmarshal([]byte(text), &answer); err != nil {
		return err
	}
	if answer.Error != "" {
		_, err := fmt.Fprint(d.Out, indent(fmt.Sprintf("%s: %s\n%s\n%s\n", answer.Error, answer.Reason, answer.Message, strings.Join(answer.Instructions, "\n"))))
		return err
	}
	table := tabwriter.NewWriter(d.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "   "+strings.Join(answer.Columns, "\t"))
	for _, row := range answer.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = strings.Trim(string(cell), `"`)
		}
		fmt.Fprintln(table, "   "+strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func (d Demo) caption(number int, text string) {
	fmt.Fprintf(d.Out, "\n%d. %s\n\n", number, strings.TrimSpace(indent(text)))
}

func indent(text string) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		indented.WriteString("   " + line)
	}
	return indented.String()
}

func (d Demo) printConfiguration(contract string) error {
	command, err := json.Marshal(d.Program)
	if err != nil {
		return err
	}
	args, err := json.Marshal(append(serveArguments(contract, steps[0].as), "--state-dir", d.StateDir))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(d.Out, `{
  "mcpServers": {
    "orders": {
      "command": %s,
      "args": %s
    }
  }
}
`, command, args)
	return err
}
