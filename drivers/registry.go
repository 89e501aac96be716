package drivers

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/contracts"
)

// Registry finds the engine that serves a binding. It is immutable.
type Registry struct {
	engines map[string]*Engine
}

// NewRegistry refuses an incomplete engine, and two that claim one binding.
func NewRegistry(engines ...Engine) (*Registry, error) {
	r := &Registry{engines: map[string]*Engine{}}
	for _, engine := range engines {
		if engine.Dialect == nil || engine.Locate == nil || engine.Open == nil || engine.Platform == "" || len(engine.Formats) == 0 {
			return nil, fmt.Errorf("the engine for platform %q is incomplete: set Dialect, Platform, Formats, Locate and Open", engine.Platform)
		}
		for _, format := range engine.Formats {
			key := bindingKey(engine.Platform, format)
			if r.engines[key] != nil {
				return nil, fmt.Errorf("two engines serve %s: register only one", key)
			}
			r.engines[key] = &engine
		}
	}
	return r, nil
}

// Locate says which engine serves an expose, and where. It contacts nothing.
// Its errors are *Error.
func (r *Registry) Locate(e *contracts.Expose, s Settings) (*Engine, *Source, error) {
	key := bindingKey(e.Binding.Platform, e.Binding.Format)
	engine := r.engines[key]
	if engine == nil {
		return nil, nil, Errorf(BadSource, "expose %q is bound to %q, which no driver serves: set binding.platform and binding.format to one of %s",
			e.ID, key, strings.Join(slices.Sorted(maps.Keys(r.engines)), ", "))
	}
	binding, err := e.Binding.Expand(s.LookupEnv)
	if err != nil {
		return nil, nil, Errorf(BadSource, "expose %q: %v", e.ID, err)
	}
	source, err := engine.Locate(e, binding, s)
	if err != nil {
		class := BadSource
		if ours, ok := errors.AsType[*Error](err); ok {
			class = ours.Class
		}
		return nil, nil, Errorf(class, "expose %q: %v", e.ID, err)
	}
	source.Expose, source.Binding = e, binding
	return engine, &source, nil
}

func bindingKey(platform, format string) string {
	return strings.ToLower(platform + "/" + format)
}
