// Package server answers queries over HTTP, in a subset of Qdrant's REST API.
package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"example.com/diskann"
)

const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = 30 * time.Second
	idleTimeout   = 2 * time.Minute
	shutdownGrace = 10 * time.Second
)

// Index is what the server needs of a *diskann.Index.
type Index interface {
	Search(ctx context.Context, query []float32, opts diskann.SearchOptions) (diskann.Result, error)
	Info() diskann.Info
}

// Options configure a handler. The zero value suits a loopback address.
type Options struct {
	// AnyHost accepts requests whose Host header is not a loopback name.
	AnyHost bool
}

type server struct {
	collections map[string]*collection
	metrics     *metrics
	// searches holds a token per running search. Beyond what keeps the disk
	// busy, more searches would only take memory.
	searches chan struct{}
}

type collection struct {
	index   Index
	info    diskann.Info
	metrics collectionMetrics
}

// New returns a handler that serves each index as the collection of its name.
func New(indexes map[string]Index, opts Options) http.Handler {
	s := &server{
		collections: map[string]*collection{},
		metrics:     newMetrics(),
		searches:    make(chan struct{}, 4*diskann.DefaultConcurrency()),
	}
	for name, index := range indexes {
		s.collections[name] = &collection{index, index.Info(), s.metrics.forCollection(name)}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/collections/{name}/points/query", s.handleQuery)
	mux.Handle("GET /metrics", s.metrics.handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "healthz check passed")
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.fail(w, time.Now(), refuse(http.StatusNotFound, "unsupported endpoint %.20s %.200s", r.Method, r.URL.Path))
	})
	return s.guard(mux, opts)
}

// Serve answers on listener until ctx ends. Running requests then get a grace
// period, after which closing their connections cancels them.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	httpServer := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		WriteTimeout:      maxSearchTimeout + 2*bodyTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    64 << 10,
	}
	defer httpServer.Close()
	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := httpServer.Shutdown(grace); err != nil {
		slog.Warn("cancelling the requests that are still running", "after", shutdownGrace)
	}
	return nil
}
