package cmd

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/forwarder/archive"
	"github.com/sluice/sluice/ledger"
)

type verifyOptions struct {
	stateOptions
	keys   []string
	head   string
	since  time.Time
	asJSON bool
}

func verifyCommand() *cli.Command {
	var o verifyOptions
	return &cli.Command{
		Name:      "verify",
		Usage:     "check that no record was edited, removed, inserted or reordered",
		ArgsUsage: "[DIR]",
		Description: "DIR is an archive. It and the keys default to the state directory's. It exits 1 on any fault.\n\n" +
			"Example: sluice audit verify ./audit --key sluice.pub --head seal.json",
		Flags: append(o.flags(), jsonFlag(&o.asJSON),
			setting{name: "key", usage: "a `LIST` of the public keys to trust, or of files that hold one"}.list(&o.keys),
			setting{name: "head", usage: "a `SEAL` that was kept elsewhere, or a file that holds it"}.text(&o.head, ""),
			momentFlag("since", "accept that records before this `TIME` are gone, as after retention", &o.since),
		),
		Action: func(c *cli.Context) error {
			args, err := positional(c, 0, 1)
			if err != nil {
				return err
			}
			report, err := o.verify(c, args[0])
			if err != nil {
				return err
			}
			if o.asJSON {
				err = printJSON(c.App.Writer, verdict{report.OK(), report, report.Notes()})
			} else {
				err = printReport(c.App.Writer, report)
			}
			if err == nil && !report.OK() {
				return errReported
			}
			return err
		},
	}
}

type verdict struct {
	OK bool `json:"ok"`
	*ledger.Report
	Notes []string `json:"notes"`
}

func (o *verifyOptions) verify(c *cli.Context, dir string) (*ledger.Report, error) {
	options := ledger.VerifyOptions{Since: o.since}
	if o.head != "" {
		options.Head = textOrFile(o.head)
	}
	for _, text := range o.keys {
		public, err := ledger.ParsePublicKey(string(textOrFile(text)))
		if err != nil {
			return nil, misusef("--key: %w", err)
		}
		options.Keys = append(options.Keys, public)
	}
	if dir == "" || options.Keys == nil {
		state, err := o.settle(c)
		if err != nil {
			return nil, err
		}
		if dir == "" {
			dir = state.archive
		}
		if options.Keys == nil {
			options.Keys = state.keys
		}
	}
	report, err := ledger.Verify(archive.Lines(dir), options)
	if err == nil && report.Records == 0 && report.OK() {
		return nil, fmt.Errorf("there are no records in %s, so nothing was verified", dir)
	}
	return report, err
}

// textOrFile takes a value that may be given in place or as the name of a file.
func textOrFile(value string) []byte {
	if content, err := os.ReadFile(value); err == nil {
		return bytes.TrimSpace(content)
	}
	return []byte(strings.TrimSpace(value))
}

func printReport(w io.Writer, report *ledger.Report) error {
	var text strings.Builder
	result := "ok"
	if !report.OK() {
		result = "FAILED"
	}
	fmt.Fprintf(&text, "%s: %d records of %d writers, %d of them calls\n", result, report.Records, len(report.Writers), report.Calls)
	for _, problem := range report.Problems {
		fmt.Fprintln(&text, "fault:", problem)
	}
	if report.MoreProblems > 0 {
		fmt.Fprintf(&text, "and %d more faults\n", report.MoreProblems)
	}
	for _, note := range report.Notes() {
		fmt.Fprintln(&text, "note:", note)
	}
	_, err := io.WriteString(w, text.String())
	return err
}
