package server

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/diskann"
)

// metrics are labelled only by status codes and by the names of collections
// that exist, so no client can make them grow.
type metrics struct {
	registry *prometheus.Registry
	errors   *prometheus.CounterVec
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &metrics{registry, promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "diskann_errors_total", Help: "Requests that failed, by HTTP status code.",
	}, []string{"code"})}
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) countError(code int) { m.errors.WithLabelValues(strconv.Itoa(code)).Inc() }

type collectionMetrics struct {
	latency                           prometheus.Histogram
	pages, requests, cacheHits, codes prometheus.Counter
}

func (m *metrics) forCollection(name string) collectionMetrics {
	factory := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"collection": name}, m.registry))
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return collectionMetrics{
		latency: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "diskann_query_duration_seconds", Help: "Time to read, parse and answer a successful query.",
			Buckets: prometheus.ExponentialBuckets(100e-6, 2, 18),
		}),
		pages:     counter("diskann_pages_read_total", "4 KiB pages read from the device."),
		requests:  counter("diskann_read_requests_total", "Read requests sent to the device."),
		cacheHits: counter("diskann_cache_hits_total", "Reads that the cache of hot pages saved."),
		codes:     counter("diskann_codes_scanned_total", "Codes scored in RAM."),
	}
}

func (m collectionMetrics) observe(latency time.Duration, work diskann.Work) {
	m.latency.Observe(latency.Seconds())
	m.pages.Add(float64(work.Pages))
	m.requests.Add(float64(work.Requests))
	m.cacheHits.Add(float64(work.CacheHits))
	m.codes.Add(float64(work.Codes))
}
