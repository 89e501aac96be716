package identity

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/gateway"
)

func TestDeclarationSources(t *testing.T) {
	for _, tc := range []struct{ info, capabilities, model, useCase string }{
		{"", "", "", ""},
		{`{"name":"c","model":"m1","useCase":"u1"}`, `{"experimental":null}`, "m1", "u1"},
		{`{"use_case":"u1"}`, `{}`, "", ""},
		{`{"model":"m1","useCase":"u1"}`, `{"experimental":{"fluid":{"use_case":"u2"},"other":1}}`, "m1", "u2"},
		{`{}`, `{"experimental":{"fluid":{"useCase":"a","use_case":"b","model":4}}}`, "4", "a"},
		{`{}`, `{"extensions":{"fluid":{"useCase":"u3"}},"experimental":{"fluid":{"model":"m2","use_case":"u2"}}}`, "m2", "u3"},
	} {
		d, err := ParseDeclaration([]byte(tc.info), []byte(tc.capabilities))
		if c := d.Caller(); err != nil || c.Model != tc.model || c.UseCase != tc.useCase || c.Trust != contracts.Declared || c.AuthKind != gateway.AuthNone {
			t.Errorf("%+v: got %+v, %v", tc, c, err)
		}
	}
}

func TestDeclarationCannotSupplyWhatNeedsProof(t *testing.T) {
	d, err := ParseDeclaration([]byte(`{"name":"c","version":"1","icons":[],"client_cn":"a","team":["x","y"]}`),
		[]byte(`{"extensions":{"fluid":{"principal":"p","client_fingerprint":"f","jurisdiction":"EU","tenant_id":9007199254740993}}}`))
	want := Declaration{"team": {"x", "y"}, "jurisdiction": {"EU"}, "tenant_id": {"9007199254740993"}}
	if err != nil || !cmp.Equal(d, want) || d.Caller().Jurisdiction != "" {
		t.Errorf("got %v, %v", d, err)
	}
}

func TestFaultyDeclarations(t *testing.T) {
	for fluid, want := range map[string]string{
		`"gpt-4o"`:                  "such as",
		`{"model":"a","model":"b"}`: "repeated",
		`{"model":["a","b"]}`:       "one string",
		`{"note":"` + strings.Repeat("x", maxDeclarationBytes) + `"}`: "2048 bytes",
	} {
		if _, err := ParseDeclaration(nil, []byte(`{"experimental":{"fluid":`+fluid+`}}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", fluid, err, want)
		}
	}
}

func TestParseAs(t *testing.T) {
	c, err := ParseAs([]string{"model=m", "useCase=u", "groups=a", "groups = b", "principal=cn=x,ou=y"})
	if err != nil || c.Trust != contracts.Operator || c.AuthKind != gateway.AuthCLI || c.Model != "m" || c.UseCase != "u" ||
		!cmp.Equal(c.Attributes["groups"], []string{"a", "b"}) || !cmp.Equal(c.Attributes["principal"], []string{"cn=x,ou=y"}) {
		t.Errorf("got %+v, %v", c, err)
	}
	if c, err := ParseAs(nil); c != nil || err != nil {
		t.Errorf("without --as: got %+v, %v", c, err)
	}
	for pairs, want := range map[string]string{
		"model":                         "key=value",
		"tenant_id=":                    "key=value",
		"=x":                            "key=value",
		"jurisdiction=EU":               "verified token",
		"use-case=training":             "write use_case",
		"model=a,b":                     "of its own",
		"tenant_id=a,use_case=training": "of its own",
		"model=a model=b":               "twice",
		"use_case=a useCase=b":          "twice",
	} {
		if _, err := ParseAs(strings.Fields(pairs)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pairs, err, want)
		}
	}
}
