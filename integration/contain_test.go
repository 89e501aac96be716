package integration

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// scratchFolders are those that the site's processes have in its temporary folder.
func (s *site) scratchFolders() []string {
	return must(filepath.Glob(filepath.Join(s.Env["TMPDIR"], "sluice-scratch-*")))(s.t)
}

func TestLoadedDataDoesNotOutlastACrash(t *testing.T) {
	t.Parallel()
	temp, elsewhere := t.TempDir(), t.TempDir()
	s := newSite(t, map[string]string{"TMPDIR": temp})
	contract := s.ordersContract(inCSV, "")
	killed := s.serve(contract)
	client{}.overHTTP(t, killed.URL).answer("sample", `{}`)
	wantEqual(t, "folders", len(s.scratchFolders()), 1)
	left := s.scratchFolders()[0]
	wantEqual(t, "permissions", must(os.Stat(left))(t).Mode().Perm(), 0o700)

	s.succeed("doctor", contract)
	wantEqual(t, "folders once another process has swept and ended", len(s.scratchFolders()), 1)
	killed.Stop(syscall.SIGKILL)
	wantEqual(t, "loaded files after the crash", len(must(filepath.Glob(filepath.Join(left, "*", "stores", "*")))(t)), 1)

	kept, link := filepath.Join(elsewhere, "kept"), filepath.Join(temp, "sluice-scratch-link")
	check(t, os.WriteFile(kept, nil, 0o600))
	check(t, os.Symlink(elsewhere, link))
	s.succeed("call", contract, "sample")
	check(t, os.Remove(link))
	check(t, os.Remove(kept))
	wantEqual(t, "folders after the next start", len(s.scratchFolders()), 0)
}

func TestAPostgresStatementEndsWithAKilledGateway(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{"SLUICE_QUERY_TIMEOUT_SECONDS": "600"})
	contract, running := slowContract(s, ownPostgres(t))
	gateway := s.serve(contract)
	giveUp := abandon(client{}.overHTTP(t, gateway.URL), running)
	gateway.Stop(syscall.SIGKILL)
	giveUp()
	eventually(t, "the query has left pg_stat_activity", func() bool { return !running() })
}
