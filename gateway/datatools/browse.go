package datatools

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/arguments"
	"github.com/sluice/sluice/gateway/search"
)

const (
	// itemsPerPage keeps a page far below the token cap, though every name and blurb be at its longest.
	itemsPerPage = 25
	noDomain     = "(none)"
)

// group is a domain or a product.
type group struct {
	Name     string            `json:"name"`
	Title    string            `json:"title,omitzero"`
	Exposes  int               `json:"exposes"`
	NextCall *gateway.NextCall `json:"next_call"`
}

// domainOf is in lower case, since the authors of one company do not agree on it.
func (f *finding) domainOf(item search.Item) string {
	if f.domains[item.Domain] == "" {
		f.domains[item.Domain] = cmp.Or(blurb(strings.ToLower(item.Domain)), noDomain)
	}
	return f.domains[item.Domain]
}

// browse lists domains, then products, then exposes. It skips a level that
// offers no choice, and all levels when the exposes fit on one page.
func (f *finding) browse() (answer found) {
	if len(f.items) > itemsPerPage && f.args.product == "" {
		if domains := f.groups(func(item search.Item) group { return group{Name: f.domainOf(item)} }); len(domains) > 1 {
			answer.Domains = f.pageOfGroups(&answer, domains, func(a *findArguments) *arguments.Name { return &a.domain })
			return answer
		}
		products := f.groups(func(item search.Item) group { return group{Name: f.entry(item).Product.ID, Title: item.ProductName} })
		if len(products) > 1 {
			answer.Products = f.pageOfGroups(&answer, products, func(a *findArguments) *arguments.Name { return &a.product })
			return answer
		}
	}
	page, next := pageOf(f.items, f.args.from, itemsPerPage)
	answer = found{Exposes: []result{}, Total: len(f.items), NextCall: f.goOn(next)}
	for _, item := range page {
		answer.Exposes = append(answer.Exposes, f.result(item))
	}
	if len(page) == 0 {
		f.nothing(&answer)
	}
	return answer
}

// groups counts the items of each group. They are in the order of their names.
func (f *finding) groups(of func(search.Item) group) []group {
	var groups []group
	places := map[string]int{}
	for _, item := range f.items {
		g := of(item)
		place, known := places[g.Name]
		if !known {
			place, groups = len(groups), append(groups, g)
			places[g.Name] = place
		}
		groups[place].Exposes++
	}
	slices.SortFunc(groups, func(a, b group) int { return strings.Compare(a.Name, b.Name) })
	return groups
}

// pageOfGroups gives each group the call that opens it, in which its name is the chosen argument.
func (f *finding) pageOfGroups(answer *found, groups []group, argument func(*findArguments) *arguments.Name) []group {
	page, next := pageOf(groups, f.args.from, itemsPerPage)
	answer.Total, answer.NextCall = len(groups), f.goOn(next)
	for i := range page {
		args := findArguments{domain: f.args.domain}
		argument(&args).Set(page[i].Name)
		page[i].Title, page[i].NextCall = blurb(page[i].Title), f.call.Suggest(findTool, &args)
	}
	return page
}
