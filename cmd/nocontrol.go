package cmd

import "context"

type noControl struct{}

func (noControl) Confirm(context.Context) error { return nil }
func (noControl) Suspended(_, _ string) bool    { return false }
