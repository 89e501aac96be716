package contracts

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/contracts/internal/document"
)

// appendAdvisories adds the advisory rules of the block n. Agents read the
// notices, so none of them names a column or a principal.
func appendAdvisories(all []Advisory, n *document.Node, k *key, path string) []Advisory {
	for _, item := range n.Items() {
		all = appendAdvisories(all, item, k, path)
	}
	for _, field := range n.Fields() {
		switch child := k.child(field.Key); {
		case child == nil, child == exposeKey, child == columnKey, isEmpty(field):
		case child.class == advisory && (child.only == "" || child.only == field.Scalar()):
			value := strings.Join(field.Scalars(), ", ")
			if child.name == "classification" && field.Is(document.Map) {
				value = "in more detail than can be shown" // it may be by column
			} else if !field.IsScalar() && child.shape != texts {
				value = string(field.JSON())
			}
			value = strings.TrimSuffix(strings.Join(strings.Fields(value), " "), ".")
			notice := strings.Replace(child.effect, "%s", value, 1)
			if !slices.ContainsFunc(all, func(a Advisory) bool { return a.Notice == notice }) {
				all = append(all, Advisory{Key: joinPath(path, child.name), Notice: notice})
			}
		case child.keys != nil:
			all = appendAdvisories(all, field, child, joinPath(path, child.name))
		}
	}
	return all
}

// These two depend on more than one key's presence.
var (
	classifiedColumns = Advisory{
		Key:    "contract.schema.sensitivity",
		Notice: "Some columns are classed internal or confidential, which does not mask them.",
	}
	noBorderToCheck = Advisory{
		Key:    "sovereignty.crossBorderTransfer",
		Notice: "The data must not cross borders, but the contract names no single jurisdiction to check callers against.",
	}
)
