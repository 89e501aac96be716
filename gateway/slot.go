package gateway

import "context"

// slot is a call's turn on its engine.
type slot struct {
	call *Call
	held bool
}

func (s *slot) Acquire(ctx context.Context) error {
	queue := s.call.connection.queue
	if s.held = queue.TryAcquire(); s.held {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, s.call.gateway.Timeout)
	defer cancel()
	if s.held = queue.Acquire(waiting, s.call.queueKey()) == nil; s.held {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return overloaded()
}

func (s *slot) Release() {
	if s.held {
		s.held = false
		s.call.connection.queue.Release()
	}
}
