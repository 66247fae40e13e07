// Package workload runs queries at a fixed concurrency and measures them.
package workload

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/diskann"
)

// Stats describes a run.
type Stats struct {
	Queries     int     `json:"queries"`
	Concurrency int     `json:"concurrency"`
	QPS         float64 `json:"qps"`
	MeanMicros  float64 `json:"mean_us"`
	P50Micros   float64 `json:"p50_us"`
	P99Micros   float64 `json:"p99_us"`

	// The mean work of a query.
	Reads     float64 `json:"reads_per_query"`
	Requests  float64 `json:"requests_per_query"`
	CacheHits float64 `json:"cache_hits_per_query"`
	Codes     float64 `json:"codes_per_query"`
	Lists     float64 `json:"lists_per_query"`
	Rounds    float64 `json:"rounds_per_query"`
}

// Search answers the query with the given number.
type Search func(ctx context.Context, query int) (diskann.Work, error)

// Run calls search once for each query, from concurrency goroutines, and stops at the first error.
func Run(ctx context.Context, queries, concurrency int, search Search) (Stats, error) {
	latencies := make([]time.Duration, queries)
	work := make([]diskann.Work, queries)
	concurrency = min(concurrency, queries)
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	start := time.Now()
	for range concurrency {
		group.Go(func() (err error) {
			for {
				query := int(taken.Add(1)) - 1
				if query >= queries || ctx.Err() != nil {
					return ctx.Err()
				}
				began := time.Since(start)
				if work[query], err = search(ctx, query); err != nil {
					return fmt.Errorf("query %d: %w", query, err)
				}
				latencies[query] = time.Since(start) - began
			}
		})
	}
	if err := group.Wait(); err != nil || queries == 0 {
		return Stats{}, err
	}
	stats := summarize(time.Since(start), latencies, work)
	stats.Concurrency = concurrency
	return stats, nil
}

func summarize(elapsed time.Duration, latencies []time.Duration, work []diskann.Work) Stats {
	count := float64(len(latencies))
	mean := func(value func(query int) int) float64 {
		sum := 0
		for query := range latencies {
			sum += value(query)
		}
		return float64(sum) / count
	}
	slices.Sort(latencies)
	percentile := func(share float64) float64 { return float64(latencies[int(math.Ceil(share*count))-1]) }
	const micro = float64(time.Microsecond)
	return Stats{
		Queries:    len(latencies),
		QPS:        count / elapsed.Seconds(),
		MeanMicros: mean(func(q int) int { return int(latencies[q]) }) / micro,
		P50Micros:  percentile(0.50) / micro,
		P99Micros:  percentile(0.99) / micro,
		Reads:      mean(func(q int) int { return work[q].Pages }),
		Requests:   mean(func(q int) int { return work[q].Requests }),
		CacheHits:  mean(func(q int) int { return work[q].CacheHits }),
		Codes:      mean(func(q int) int { return work[q].Codes }),
		Lists:      mean(func(q int) int { return work[q].Lists }),
		Rounds:     mean(func(q int) int { return work[q].Rounds }),
	}
}
