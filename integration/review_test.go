package integration

import "testing"

func TestABlankVariableDropsNoRule(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{"SLUICE_DENY_USE_CASES": "", "SLUICE_LOG_LEVEL": ""})
	call := []string{"call", exampleContract(t), "describe", "--as", "use_case=training"}
	wantContains(t, s.run(call...).stdout, "in-deniedUseCases")
	s.succeed(append(call, "--deny-use-cases", "")...)
}
