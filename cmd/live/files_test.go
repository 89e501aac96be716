package live

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/contracts"
	lt "github.com/sluice/sluice/ledger/ledgertest"
)

// folder is a directory of contracts, with a clock that moves only when it is looked at.
type folder struct {
	*testing.T
	dir   string
	files *Files
	now   time.Time
}

func newFolder(t *testing.T) *folder { return &folder{T: t, dir: t.TempDir(), now: time.Now()} }

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) write(name, content string) {
	lt.Check(f, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	lt.Check(f, os.WriteFile(f.path(name), []byte(content), 0o644))
	// Two writes within one tick of the file system's clock would look alike.
	f.now = f.now.Add(time.Millisecond)
	lt.Check(f, os.Chtimes(f.path(name), f.now, f.now))
}

func (f *folder) open(env string) {
	f.files = lt.Must(Open(f.dir, contracts.Options{Env: env}))(f)
}

// want looks so many times, a second apart, and then checks each product's models and the number of faults.
func (f *folder) want(looks int, want string) {
	f.Helper()
	for range looks {
		f.now = f.now.Add(stillness)
		f.files.Look(func() time.Time { return f.now })
	}
	var got []string
	for _, p := range f.files.Shelf().Products {
		got = append(got, fmt.Sprint(p.ID, p.Exposes[0].Rules.AllowedModels))
	}
	if got := strings.Join(got, " ") + strings.Repeat("!", len(f.files.Shelf().Faults)); got != want {
		f.Errorf("serving %s, not %s: %v", got, want, f.files.Shelf().Faults)
	}
}

func contract(id, policy string) string {
	return "fluidVersion: 0.7.6\nkind: DataProduct\nid: " + id + "\nexposes:\n- exposeId: t\n  kind: table\n" +
		"  binding: {platform: local, format: csv, location: {path: t.csv}}\n  contract: {}\n  " + policy + "\n"
}

func models(name string) string { return "{agentPolicy: {allowedModels: [" + name + "]}}" }

func TestAHalfWrittenFileIsNotServed(t *testing.T) {
	f := newFolder(t)
	f.write("a.fluid.yaml", contract("a", "policy: "+models("x")))
	f.open("")
	f.write("a.fluid.yaml", contract("a", ""))
	f.want(1, "a[x]")
	f.write("a.fluid.yaml", contract("a", "policy: "+models("y")))
	f.want(1, "a[x]")
	f.want(1, "a[y]")
}

func TestFragmentsAndOverlaysReloadTheirContractAlone(t *testing.T) {
	f := newFolder(t)
	f.write("a/a.fluid.yaml", contract("a", "policy: {$ref: policy.yaml}"))
	f.write("a/policy.yaml", models("x"))
	f.write("b/b.fluid.yaml", contract("b", ""))
	f.write("a/prod.yaml", "name: A")
	f.write("b/prod.yaml", "name: B")
	f.open("prod")
	b := f.files.Shelf().Product("b")

	f.write("a/policy.yaml", models("y"))
	f.want(2, "a[y] b[]")
	lt.Check(t, os.Remove(f.path("a/policy.yaml")))
	f.want(2, "a[y] b[]!")
	f.write("a/policy.yaml", models("z"))
	f.want(2, "a[z] b[]")
	f.write("a/overlays/prod.yaml", "exposes: [{policy: "+models("o")+"}]") // it comes before prod.yaml
	f.want(2, "a[o] b[]")
	if f.files.Shelf().Product("b") != b {
		t.Error("b was read again")
	}
}

func TestAKubernetesVolumeChangesAtOnce(t *testing.T) {
	f := newFolder(t)
	for _, version := range []string{"1", "2"} {
		f.write("..v"+version+"/a.fluid.yaml", contract("a", "policy: {$ref: policy.yaml}"))
		f.write("..v"+version+"/policy.yaml", models("v"+version))
		f.write("..v"+version+"/b.fluid.yaml", contract("b", "policy: "+models("v"+version)))
	}
	lt.Check(t, os.Symlink("..v1", f.path("..data")))
	for _, name := range []string{"a.fluid.yaml", "b.fluid.yaml", "policy.yaml"} {
		lt.Check(t, os.Symlink("..data/"+name, f.path(name)))
	}
	f.open("")
	lt.Check(t, os.Symlink("..v2", f.path("..next")))
	lt.Check(t, os.Rename(f.path("..next"), f.path("..data")))
	f.want(1, "a[v1] b[v1]")
	f.want(1, "a[v2] b[v2]")
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	f := newFolder(t)
	f.write("a.fluid.yaml", contract("a", "policy: "+models("x")))
	f.open("")
	time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
	f.now = f.now.Add(-time.Millisecond)
	f.write("a.fluid.yaml", contract("a", "policy: "+models("y")))
	f.want(2, "a[y]")
}

func TestALinkedFolderIsServedOnce(t *testing.T) {
	f := newFolder(t)
	f.write("..data/sub/a.fluid.yaml", contract("a", ""))
	f.write("v2/b.fluid.yaml", contract("b", ""))
	f.write("../beside/c.fluid.yaml", contract("c", ""))
	for name, target := range map[string]string{"sub": "..data/sub", "again": "sub", "current": "v2", "..data/sub/loop": ".", "up": "..", "broken": "nothing"} {
		lt.Check(t, os.Symlink(target, f.path(name)))
	}
	f.open("")
	f.want(0, "a[] b[]")
	f.write("..data/sub/a.fluid.yaml", contract("a", "policy: "+models("x")))
	f.want(2, "a[x] b[]")

	lt.Check(t, os.Rename(f.path("v2"), f.path("v3")))
	lt.Check(t, os.Symlink("v3", f.path("v2")))
	f.want(1, "a[x] b[]")
	f.want(2, "a[x] b[]")
}

func TestAnIDThatWouldShareAnothersKeyIsLeftOut(t *testing.T) {
	f := newFolder(t)
	f.write("a.fluid.yaml", contract("a~b", ""))
	f.write("b.fluid.yaml", contract("x/y", ""))
	f.write("c.fluid.yaml", strings.Replace(contract("x", ""), "exposeId: t", "exposeId: y/t", 1))
	f.open("")
	f.want(0, "!!!")
}

func TestCopiesMovesAndDeletions(t *testing.T) {
	f := newFolder(t)
	f.write("m.fluid.yaml", contract("a", "policy: "+models("x")))
	f.write("twin1.fluid.yaml", contract("twin", ""))
	f.write("twin2.fluid.yaml", contract("twin", ""))
	f.open("")
	f.want(0, "a[x]!!")
	lt.Check(t, os.Remove(f.path("twin1.fluid.yaml")))
	f.write("copy.fluid.yaml", contract("a", ""))
	f.want(2, "a[x] twin[]!")

	lt.Check(t, os.Remove(f.path("copy.fluid.yaml")))
	lt.Check(t, os.Rename(f.path("m.fluid.yaml"), f.path("z.fluid.yaml")))
	f.want(1, "a[x] twin[]!")
	f.want(1, "twin[] a[x]")

	lt.Check(t, os.Rename(f.dir, f.dir+"-away"))
	f.want(3, "twin[] a[x]!")
	lt.Check(t, os.Rename(f.dir+"-away", f.dir))
	f.want(1, "twin[] a[x]")
}

func TestARestlessFileDoesNotHoldUpTheOthersForLong(t *testing.T) {
	f := newFolder(t)
	f.open("")
	f.write("a.fluid.yaml", contract("a", ""))
	for i := range 5 {
		f.write("b.fluid.yaml", contract("b", "policy: "+models(fmt.Sprint("m", i))))
		f.want(1, "")
	}
	f.write("b.fluid.yaml", contract("b", ""))
	f.want(1, "a[]")
}
