package cmd

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/prometheus/procfs"

	. "github.com/sluice/sluice/integration/testkit"
)

func TestTheBallastTakesNoMemoryWhereTheHeapWasUsed(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	runtime.KeepAlive(bytes.Repeat([]byte{1}, ballastBytes/8))
	runtime.GC()
	resident := func() int64 { return int64(Must(Must(procfs.Self())(t).NewStatus())(t).RssAnon) }
	before := resident()
	if paceCollector(); resident()-before > ballastBytes/2 {
		t.Errorf("it takes %d MB", (resident()-before)>>20)
	}
}
