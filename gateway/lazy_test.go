package gateway

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestATimeoutCountsFromItsMaking(t *testing.T) {
	limited := lazyTimeout(t.Context(), time.Millisecond)
	defer limited.stop()
	time.Sleep(2 * time.Millisecond)
	if err := limited.Err(); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("at the first look after its time it gave %v", err)
	}
}

func TestATimeoutEndsWithItsParentOrWhenStopped(t *testing.T) {
	parent, cancel := context.WithCancel(t.Context())
	inherited, seen, unseen := lazyTimeout(parent, time.Hour), lazyTimeout(t.Context(), time.Hour), lazyTimeout(t.Context(), time.Hour)
	defer inherited.stop()
	child, stopChild := context.WithCancel(seen)
	defer stopChild()
	if child.Err() != nil {
		t.Fatal("it ended before anything ended it")
	}
	cancel()
	seen.stop()
	unseen.stop()
	for name, ctx := range map[string]context.Context{"by its parent": inherited, "stopped": seen, "its child": child, "stopped unseen": unseen} {
		if err := ctx.Err(); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
