package transport

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/sluice/sluice/gateway/transport/internal/httpserver"
)

// lastWords is the time that cancelled calls get to send their answers.
const lastWords = 2 * time.Second

// Serve answers HTTP requests until ctx ends. It then stops accepting, gives the
// calls in flight the drain time, cancels the rest, and returns once every
// handler has, so that the Service can be closed.
func Serve(ctx context.Context, listener net.Listener, h http.Handler, drain time.Duration, log *slog.Logger) error {
	return httpserver.Serve(ctx, listener, h, httpserver.Config{Drain: drain, LastWords: lastWords, Logger: log})
}
