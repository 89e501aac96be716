package bus

// SetPullLimits makes a small backlog behave as a large one does.
func (b *Bus) SetPullLimits(messages, bytes int) { b.pull = pullLimits{messages, bytes} }
