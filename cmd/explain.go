package cmd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/forwarder/archive"
	"github.com/sluice/sluice/ledger"
)

// explanation is a call with all that the archive knows of it.
type explanation struct {
	// Record is the call's exact line.
	Record json.RawMessage `json:"record"`
	// Withheld is true when the call was recorded as allowed, and its answer never left.
	Withheld       bool              `json:"withheld"`
	WithheldReason string            `json:"withheldReason,omitempty"`
	Policies       []explainedPolicy `json:"policies"`

	call ledger.Access
}

type explainedPolicy struct {
	ProductID string `json:"productId"`
	ExposeID  string `json:"exposeId"`
	Digest    string `json:"contractDigest"`
	// Policy is null when the archive has none that matches the digest.
	Policy json.RawMessage `json:"policy"`
}

func explainCommand() *cli.Command {
	var o stateOptions
	var asJSON bool
	return &cli.Command{
		Name:        "explain",
		Usage:       "show a past call beside the exact policy that it was decided under",
		ArgsUsage:   "REQUEST_ID [DIR]",
		Description: "DIR is an archive; the default is the state directory's.\n\nExample: sluice audit explain 4bf92f3577b34da6a3ce929d0e0e4736",
		Flags:       append(o.flags(), jsonFlag(&asJSON)),
		Action: func(c *cli.Context) error {
			args, err := positional(c, 1, 2)
			if err != nil {
				return err
			}
			state := settled{archive: args[1]}
			if state.archive == "" {
				if state, err = o.settle(c); err != nil {
					return err
				}
			}
			x := &explanation{Policies: []explainedPolicy{}}
			if err := x.findCall(c.Context, state.archive, strings.TrimSpace(args[0])); err != nil {
				return err
			}
			if err := x.findPolicies(c.Context, state.archive); err != nil {
				return err
			}
			if asJSON {
				err = printJSON(c.App.Writer, x)
			} else {
				err = x.print(c.App.Writer)
			}
			if err == nil && slices.ContainsFunc(x.Policies, func(p explainedPolicy) bool { return p.Policy == nil }) {
				return fmt.Errorf("a policy of this call is not in %s, or is not as it was: retention may have removed it; run `sluice audit verify`", state.archive)
			}
			return err
		},
	}
}

// eachRecord visits the records of an archive. The lines that are not records are for verify to report.
func eachRecord(ctx context.Context, dir string, visit func(line []byte, r ledger.Record) (more bool)) error {
	for line, err := range untilDone(ctx, archive.Lines(dir)) {
		if err != nil {
			return err
		}
		if r, err := ledger.Parse(line); err == nil && !visit(line, r) {
			break
		}
	}
	return nil
}

// findCall reads to the end, since a note that the answer was withheld can come at any time after.
func (x *explanation) findCall(ctx context.Context, dir, id string) error {
	var writer string
	needle := []byte(`"requestId":"` + id + `"`)
	err := eachRecord(ctx, dir, func(line []byte, r ledger.Record) bool {
		if !bytes.Contains(r.Payload, needle) {
			return true
		}
		var call ledger.Access
		var note ledger.WithheldNote
		if r.Is(ledger.EventAccess) && x.Record == nil && json.Unmarshal(r.Payload, &call) == nil && call.RequestID == id {
			x.Record, x.call, writer = bytes.Clone(line), call, string(r.Writer)
		} else if r.Is(ledger.EventWithheld) && string(r.Writer) == writer && json.Unmarshal(r.Payload, &note) == nil && note.RequestID == id {
			x.Withheld, x.WithheldReason = true, note.Reason
		}
		return !x.Withheld
	})
	if err == nil && x.Record == nil {
		return fmt.Errorf("%s has no call with the request id %q: it may not be archived yet, or be one of many refusals that were folded into one record", dir, id)
	}
	return err
}

// findPolicies takes only a document that has its digest.
func (x *explanation) findPolicies(ctx context.Context, dir string) error {
	documents := map[string]json.RawMessage{}
	for _, e := range x.call.Exposes {
		documents[e.ContractDigest] = nil
	}
	missing, partial := len(documents), map[[2]string][][]byte{}
	err := eachRecord(ctx, dir, func(_ []byte, r ledger.Record) bool {
		var part ledger.PolicyPart
		if !r.Is(ledger.EventPolicy) || json.Unmarshal(r.Payload, &part) != nil {
			return missing > 0
		}
		if found, wanted := documents[part.Digest]; !wanted || found != nil {
			return true
		}
		key := [2]string{string(r.Writer), part.Digest}
		// A part that comes again replaces itself and those after it.
		partial[key] = append(partial[key][:max(0, min(part.Part-1, len(partial[key])))], slices.Concat(part.Document, part.Chunk))
		if len(partial[key]) == part.Parts {
			if document := slices.Concat(partial[key]...); part.Digest == fmt.Sprintf("jcs-sha256:%x", sha256.Sum256(document)) {
				documents[part.Digest] = document
				missing--
			}
		}
		return missing > 0
	})
	for _, e := range x.call.Exposes {
		x.Policies = append(x.Policies, explainedPolicy{e.ProductID, e.ExposeID, e.ContractDigest, documents[e.ContractDigest]})
	}
	return err
}

func (x *explanation) print(w io.Writer) error {
	var text bytes.Buffer
	if err := printCall(&text, x.Record); err != nil {
		return err
	}
	switch {
	case x.Withheld:
		fmt.Fprintf(&text, "The answer was withheld: %s\n", printable(x.WithheldReason))
	case x.call.Decision == ledger.Allow:
		text.WriteString("The answer was not withheld.\n")
	}
	section := func(heading string, document []byte) {
		fmt.Fprintf(&text, "\n%s\n", heading)
		if json.Indent(&text, document, "", "  ") != nil {
			text.WriteString("missing")
		}
		text.WriteByte('\n')
	}
	section("Record", x.Record)
	for _, p := range x.Policies {
		section(fmt.Sprintf("Policy of %s (%s)", printable(p.ProductID+"/"+p.ExposeID), printable(p.Digest)), p.Policy)
	}
	if len(x.Policies) == 0 {
		text.WriteString("\nThe call named no expose, so no contract's policy decided it.\n")
	}
	_, err := w.Write(text.Bytes())
	return err
}
