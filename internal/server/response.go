package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"example.com/diskann"
)

// statusClientClosed is nginx's code for a client that left before the reply.
const statusClientClosed = 499

// response is Qdrant's envelope.
type response struct {
	Result *queryResult `json:"result,omitempty"`
	Status any          `json:"status"` // "ok" or a *refusal
	Time   float64      `json:"time"`
}

// refusal is an error as the client sees it.
type refusal struct {
	Message string `json:"error"`
	code    int
}

func (r *refusal) Error() string { return r.Message }

func refuse(code int, format string, args ...any) *refusal {
	return &refusal{fmt.Sprintf(format, args...), code}
}

func refusalOf(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	switch {
	case errors.Is(err, diskann.ErrInvalid):
		return refuse(http.StatusBadRequest, "%v", err)
	case errors.Is(err, context.Canceled):
		return refuse(statusClientClosed, "the request was cancelled")
	case errors.Is(err, context.DeadlineExceeded):
		return refuse(http.StatusRequestTimeout, "the search timed out; ?timeout=SECONDS allows more")
	case errors.Is(err, diskann.ErrClosed):
		return refuse(http.StatusServiceUnavailable, "the server is shutting down")
	}
	// The cause names the server's files, so only the log gets it.
	slog.Error("query failed", "error", err)
	return refuse(http.StatusInternalServerError, "the query failed; the server's log has the cause")
}

func (s *server) fail(w http.ResponseWriter, start time.Time, err error) {
	r := refusalOf(err)
	s.metrics.countError(r.code)
	s.reply(w, r.code, start, response{Status: r})
}

func (s *server) reply(w http.ResponseWriter, code int, start time.Time, body response) {
	body.Time = time.Since(start).Seconds()
	encoded, err := json.Marshal(body)
	if err != nil { // only a score that is not finite can do this
		s.fail(w, start, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(append(encoded, '\n')) // fails only if the client has left
}
