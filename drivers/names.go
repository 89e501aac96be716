package drivers

import "strings"

// Name is a table's name in an engine's catalog.
type Name struct{ Schema, Table string }

func (n Name) String() string { return n.Schema + "." + n.Table }

// Find picks the name from those that an engine has: an exact match, or else
// the only one that differs by case alone.
func (n Name) Find(catalog []Name) (Name, error) {
	var near []Name
	for _, candidate := range catalog {
		if candidate == n {
			return n, nil
		}
		if strings.EqualFold(candidate.Schema, n.Schema) && strings.EqualFold(candidate.Table, n.Table) {
			near = append(near, candidate)
		}
	}
	switch len(near) {
	case 0:
		return n, Errorf(Missing, "table %s does not exist: check binding.location", n)
	case 1:
		return near[0], nil
	default:
		return n, Errorf(BadSource, "table %s could be %s or %s: spell it in binding.location as the engine does", n, near[0], near[1])
	}
}
