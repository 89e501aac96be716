package transport

import (
	"errors"
	"io"
	"net/http"
)

const eventStream = "text/event-stream"

// eventWriter writes a response as server-sent events.
type eventWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
}

func startEvents(w http.ResponseWriter) *eventWriter {
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	return &eventWriter{w, http.NewResponseController(w)}
}

// message sends a reply, and releases it.
func (e *eventWriter) message(r *reply) error { return e.send("event: message\ndata: ", r) }

// note sends an event, or a comment, of our own text.
func (e *eventWriter) note(text string) error { return e.send(text+"\n", emptyReply()) }

func (e *eventWriter) send(heading string, line *reply) error {
	defer line.release()
	_, opening := io.WriteString(e.w, heading)
	written := line.writeTo(e.w)
	_, closing := io.WriteString(e.w, "\n")
	return errors.Join(opening, written, closing, e.control.Flush())
}
