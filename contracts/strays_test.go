package contracts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadWith(t *testing.T, root, expose string) (*Product, error) {
	path := filepath.Join(t.TempDir(), "c.fluid.yaml")
	text := `{fluidVersion: 0.7.6, id: p, ` + root + ` exposes: [{exposeId: e, ` + expose + ` binding: {platform: local}, contract: {}}]}`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, Options{})
}

func TestRulesUnderAnExposesGovernanceAreRefused(t *testing.T) {
	if _, err := loadWith(t, "", `governance: {readers: ["group:a"]},`); !strings.Contains(fmt.Sprint(err), "authz.readers") {
		t.Errorf("got %v, want the place of readers", err)
	}
	if _, err := loadWith(t, "", `governance: {steward: a},`); err != nil {
		t.Error(err)
	}
}

func TestAClassificationByColumnIsNotEchoed(t *testing.T) {
	product, err := loadWith(t, `metadata: {classification: {ssn: secret}},`, "")
	if err != nil {
		t.Fatal(err)
	}
	if notices := fmt.Sprint(product.Exposes[0].Advisories); !strings.Contains(notices, "classified") || strings.Contains(notices, "ssn") {
		t.Error(notices)
	}
}
