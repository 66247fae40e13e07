package main

import (
	"cmp"
	"context"

	"example.com/diskann"
	"example.com/diskann/internal/vecfile"
	"example.com/diskann/internal/workload"
)

// job is a set of queries against an index, with room for the results that are wanted.
type job struct {
	index   *diskann.Index
	queries [][]float32
	opts    diskann.SearchOptions
	radius  *float32 // nil for a top-k search

	answers [][]diskann.Neighbor // of the first queries
	table   vecfile.Neighbors    // of all queries, after keepTable
}

func (j *job) keepTable() {
	j.table = vecfile.NewNeighbors(len(j.queries), min(j.opts.K, j.index.Info().Rows))
}

// run times the queries. A concurrency of 0 means the default.
func (j *job) run(ctx context.Context, concurrency int) (workload.Stats, error) {
	return workload.Run(ctx, len(j.queries), cmp.Or(concurrency, diskann.DefaultConcurrency()), j.search)
}

func (j *job) search(ctx context.Context, query int) (_ diskann.Work, err error) {
	var result diskann.Result
	if j.radius == nil {
		result, err = j.index.Search(ctx, j.queries[query], j.opts)
	} else {
		result, err = j.index.SearchRange(ctx, j.queries[query], *j.radius, j.opts)
	}
	if query < len(j.answers) {
		j.answers[query] = result.Neighbors
	}
	if err == nil && j.table.K > 0 {
		err = setNeighbors(j.table, query, result.Neighbors)
	}
	return result.Work, err
}
