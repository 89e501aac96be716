package transport

import (
	"net/http"
	"time"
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
func (e *eventWriter) message(r *reply) error {
	defer r.release()
	return e.send("event: message\ndata: ", r.bytes)
}

func (e *eventWriter) send(heading string, line []byte) error {
	_ = e.control.SetWriteDeadline(time.Now().Add(writeTimeout)) // a writer with no deadlines has no connection to hold
	for _, part := range [][]byte{[]byte(heading), line, []byte("\n")} {
		if _, err := e.w.Write(part); err != nil {
			return err
		}
	}
	return e.control.Flush()
}
