package duckdb

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/drivers"
)

// step is a node of DuckDB's plan.
type step struct {
	Name     string `json:"name"`
	Children []step `json:"children"`
	Info     struct {
		Rows float64 `json:"Estimated Cardinality,string"`
	} `json:"extra_info"`
}

// rows returns how many rows the step yields, and the most that it or any step below it does.
func (s *step) rows() (own, most float64) {
	product := 1.0
	for i := range s.Children {
		child, below := s.Children[i].rows()
		own, product, most = max(own, child), product*child, max(most, below)
	}
	switch {
	case s.Info.Rows > 0:
		own = s.Info.Rows
	case s.Name == "CROSS_PRODUCT": // the plan gives it no number
		own = product
	}
	return own, max(most, own)
}

func (d *driver) Estimate(ctx context.Context, stmt drivers.Statement) (drivers.Estimate, error) {
	stmt.MaxRowBytes = drivers.MaxPlanBytes
	rows, err := d.run(ctx, stmt, true)
	if err != nil {
		return drivers.Estimate{}, err
	}
	var text string
	if err := drivers.ReadPlan(rows, &text); err != nil {
		return drivers.Estimate{}, err
	}
	var plan step
	if json.Unmarshal([]byte(text), &plan.Children) != nil {
		return drivers.Estimate{}, drivers.ErrNoPlan
	}
	_, most := plan.rows()
	return drivers.NewEstimate(most, 0), nil
}
