package datatools

import (
	"context"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/arguments"
	"github.com/sluice/sluice/gateway/compile"
	"github.com/sluice/sluice/gateway/search"
)

const (
	findTool = "find_data"

	hitsPerPage, mostHits = 5, 50
	// maxBlurb is the most bytes of a title or a description that a result shows.
	maxBlurb = 200
)

type findArguments struct {
	query           arguments.Words
	domain, product arguments.Name
	from            arguments.Count
}

func (a *findArguments) Fields() []arguments.Field {
	return []arguments.Field{
		{Name: "query", Description: "Plain words. Omit to browse.", Value: &a.query},
		{Name: "domain", Description: "Only this domain.", Value: &a.domain},
		{Name: "product", Description: "Only this product id.", Value: &a.product},
		fromField(&a.from),
	}
}

func fromField(from *arguments.Count) arguments.Field {
	return arguments.Field{Name: "from", Description: "From next_call.", Value: from}
}

// found is the answer of find_data. It has one of the three lists.
type found struct {
	Domains  []group  `json:"domains,omitzero"`
	Products []group  `json:"products,omitzero"`
	Exposes  []result `json:"exposes,omitzero"`
	// Total counts the whole of a list that is browsed.
	Total        int               `json:"total,omitzero"`
	Instructions []string          `json:"instructions,omitzero"`
	NextCall     *gateway.NextCall `json:"next_call,omitzero"`
}

type result struct {
	Expose      string            `json:"expose"`
	Product     string            `json:"product"`
	Title       string            `json:"title,omitzero"`
	Description string            `json:"description,omitzero"`
	Matches     []match           `json:"matches,omitzero"`
	NextCall    *gateway.NextCall `json:"next_call,omitzero"`
}

type match struct {
	Kind     contracts.PartKind `json:"kind"`
	Name     string             `json:"name"`
	NextCall *gateway.NextCall  `json:"next_call,omitzero"`
}

func findData(index *search.Index) gateway.Tool {
	return gateway.Typed(gateway.Tool{ToolInfo: gateway.ToolInfo{
		Name:        findTool,
		Description: "Finds exposes (tables), columns and metrics. Start here.",
		ReadOnly:    true,
	}}, nil, func(call *gateway.Call, args *findArguments) (gateway.Plan, error) {
		return gateway.Plan{Run: func(ctx context.Context, _ *gateway.Grant) (gateway.Answer, error) {
			f := finding{call: call, args: *args, domains: map[string]string{}}
			f.gather(index)
			if args.query == "" {
				return answerOf(f.browse())
			}
			return answerOf(f.search(ctx, index))
		}}, nil
	})
}

func answerOf[T any](value T) (gateway.Answer, error) {
	text, err := jsonv2.Marshal(&value, jsontext.AllowInvalidUTF8(true))
	return gateway.Answer{Text: text}, err
}

// finding is one call of find_data.
type finding struct {
	call *gateway.Call
	args findArguments
	// items are all that the answer may depend on.
	items []search.Item
	// domains holds the name that is shown for each as written.
	domains map[string]string
}

func (f *finding) gather(index *search.Index) {
	entries := f.call.Catalog().Entries()
	f.items = make([]search.Item, 0, len(entries))
	for place, e := range entries {
		if f.args.product != "" && !strings.EqualFold(e.Product.ID, string(f.args.product)) || !f.call.MayRead(e) {
			continue
		}
		if item := index.Item(place, f.call.Caller()); f.args.domain == "" || strings.EqualFold(f.domainOf(item), string(f.args.domain)) {
			f.items = append(f.items, item)
		}
	}
}

func (f *finding) entry(item search.Item) *gateway.Entry {
	return f.call.Catalog().Entries()[item.Place]
}

func (f *finding) search(ctx context.Context, index *search.Index) found {
	ranking := index.Search(ctx, string(f.args.query), f.items, mostHits)
	page, next := pageOf(ranking.Items, f.args.from, hitsPerPage)
	answer := found{Exposes: []result{}, NextCall: f.goOn(next)}
	for _, item := range page {
		r := f.result(item)
		for _, part := range ranking.Parts(item) {
			r.Matches = append(r.Matches, match{part.Kind, part.Name, f.use(f.entry(item), r.Expose, part)})
		}
		answer.Exposes = append(answer.Exposes, r)
	}
	if len(page) == 0 {
		f.nothing(&answer)
	}
	return answer
}

func (f *finding) nothing(answer *found) {
	if f.args == (findArguments{}) {
		answer.Instructions = []string{"You may read no expose here. Tell the user: access may depend on your identity, model or use case."}
		return
	}
	answer.Instructions = []string{"Nothing that you may read matches. Try other words, or browse with the next_call."}
	answer.NextCall = f.call.Suggest(findTool, &findArguments{})
}

// pageOf returns a page of a list, and where the next one starts, if there is one. Both count from 1.
func pageOf[T any](all []T, from arguments.Count, size int) (page []T, next int) {
	start := min(max(1, from.Or(1))-1, len(all))
	if len(all)-start <= size {
		return all[start:], 0
	}
	return all[start : start+size], start + size + 1
}

func (f *finding) goOn(from int) *gateway.NextCall {
	if from == 0 {
		return nil
	}
	args := f.args
	args.from.Set(from)
	return f.call.Suggest(findTool, &args)
}

func (f *finding) result(item search.Item) result {
	e := f.entry(item)
	return result{
		Expose: f.call.Name(e), Product: e.Product.ID, Title: blurb(item.Title), Description: blurb(item.Description),
		NextCall: suggestDescribe(f.call, e),
	}
}

// use is the call that shows a part's values or, if this caller cannot make that, describes it.
func (f *finding) use(e *gateway.Entry, name string, part contracts.Part) *gateway.NextCall {
	expose := exposeArgument{arguments.Name(name)}
	var next *gateway.NextCall
	switch _, unproved := e.RowFilter(f.call.Caller()); {
	case unproved != nil:
	case part.Kind == contracts.ColumnPart:
		next = f.call.Suggest(sampleTool, &sampleArguments{exposeArgument: expose})
	case part.Kind == contracts.MetricPart:
		next = f.query(e, &queryArguments{exposeArgument: expose, metric: arguments.Name(part.Name)})
	case part.Kind == contracts.MeasurePart:
		next = f.query(e, &queryArguments{exposeArgument: expose, measure: arguments.Name(part.Name)})
	}
	if next == nil {
		return suggestDescribe(f.call, e)
	}
	return next
}

// query leaves out a metric whose definition is faulty.
func (f *finding) query(e *gateway.Entry, args *queryArguments) *gateway.NextCall {
	model := (&queryPlan{call: f.call}).model(e)
	if _, fault := compile.Resolve(model, args.question()); fault != nil {
		return nil
	}
	return f.call.Suggest(queryTool, args)
}

// blurb puts the start of a text on one line.
func blurb(text string) string {
	cut := len(text) > maxBlurb
	text = strings.Join(strings.Fields(strings.ToValidUTF8(text[:min(len(text), maxBlurb)], "")), " ")
	if cut {
		text += "…"
	}
	return text
}
