package contracts

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestFreshnessIsTheStrictestPromise(t *testing.T) {
	const daily = "qos: {freshnessSLO: P1D}"
	for keys, want := range map[string]time.Duration{
		"contract: {}": 0,
		"contract: {}, qos: {freshnessSLO: soon}":                                                              0,
		"contract: {}, qos: {freshnessSLO: P}":                                                                 0,
		"contract: {}, qos: {freshnessSLO: -1h}":                                                               0,
		"contract: {}, qos: {freshnessSLO: 90m}":                                                               90 * time.Minute,
		"contract: {}, qos: {freshnessSLO: pt1.5h}":                                                            90 * time.Minute,
		"contract: {}, qos: {freshnessSLO: P1M1WT1M}":                                                          38*oneDay + time.Minute,
		"contract: {}, qos: {freshnessSLO: P99999999Y}":                                                        1 << 62,
		"contract: {dq: {rules: [{type: accuracy, window: PT1S}, {type: freshness, window: PT6H}]}}, " + daily: 6 * time.Hour,
		"contract: {}, observability: {defaultSLIs: {freshness: {threshold: PT2H}}}, " + daily:                 2 * time.Hour,
		"contract: {}, observability: {defaultSLIs: {freshness: {threshold: PT2H, enabled: false}}}, " + daily: oneDay,
		"contract: {}, observability: {defaultSLIs: {enabled: no, freshness: {threshold: PT2H}}}, " + daily:    oneDay,
	} {
		path := filepath.Join(t.TempDir(), "c.fluid.yaml")
		check(t, os.WriteFile(path, []byte("{fluidVersion: 0.7.6, id: p, exposes: [{exposeId: e, binding: {platform: local, format: csv}, "+keys+"}]}"), 0o600))
		p, err := Load(path, Options{})
		check(t, err)
		if got := p.Exposes[0].Freshness().MaxAge; got != want {
			t.Errorf("%s: got %s, want %s", keys, got, want)
		}
	}
}
