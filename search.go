package diskann

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"example.com/diskann/internal/parallel"
	"example.com/diskann/internal/score"
	"example.com/diskann/internal/topk"
	"example.com/diskann/ivf"
	"example.com/diskann/rerank"
)

// The defaults and limits of [SearchOptions].
const (
	DefaultK      = 10
	MaxK          = 10_000
	DefaultRecall = 0.95
)

// SearchOptions configures one search. The zero value works.
type SearchOptions struct {
	// K is the number of rows wanted. 0 means [DefaultK], or no limit in a range search.
	K int
	// Recall is the part of the true neighbours to find, on average over queries that
	// resemble the rows. 0 means [DefaultRecall]; 1 reads every row and is exact.
	Recall float64
}

// Neighbor is a row and its exact score.
type Neighbor struct {
	ID    uint64
	Score float32
}

// Work counts what a search did.
type Work = rerank.Work

// Result holds a search's rows, best first.
type Result struct {
	Neighbors []Neighbor
	Work      Work
}

// Search returns the K rows nearest to query, or all rows if there are fewer.
// It allocates only the result.
func (x *Index) Search(ctx context.Context, query []float32, opts SearchOptions) (Result, error) {
	opts.K = cmp.Or(opts.K, DefaultK)
	return x.search(ctx, query, rerank.NoRadius, opts)
}

// SearchRange returns the rows whose score is radius or better: for L2, those
// whose squared distance is at most radius. If K is set, it returns the best K of them.
func (x *Index) SearchRange(ctx context.Context, query []float32, radius float32, opts SearchOptions) (Result, error) {
	if math.IsNaN(float64(radius)) {
		return Result{}, invalid("the radius is NaN")
	}
	const farthest = rerank.NoRadius / 2 // still past every score
	return x.search(ctx, query, min(x.info.Metric.Flip(radius+0), farthest), opts)
}

// SearchBatch is Search for each query, with enough in flight to keep the disk busy.
func (x *Index) SearchBatch(ctx context.Context, queries [][]float32, opts SearchOptions) ([]Result, error) {
	if err := checkQueries(queries, x.info.Dim, x.info.Metric); err != nil {
		return nil, err
	}
	results := make([]Result, len(queries))
	err := parallel.For(ctx, make([]struct{}, DefaultConcurrency()), len(queries), 1, func(_ struct{}, i, _ int) (err error) {
		results[i], err = x.Search(ctx, queries[i], opts)
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (x *Index) search(ctx context.Context, query []float32, radius float32, opts SearchOptions) (Result, error) {
	if err := cmp.Or(opts.check(), checkQuery(query, x.info.Dim, x.info.Metric), ctx.Err()); err != nil {
		return Result{}, err
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.closed {
		return Result{}, ErrClosed
	}
	if x.info.Rows == 0 {
		return Result{}, nil
	}
	searcher, err := x.searchers.get(ctx)
	if err != nil {
		return Result{}, err
	}
	defer x.searchers.put(searcher)
	found, work, err := searcher.Search(ctx, query, rerank.Plan{
		K:      min(cmp.Or(opts.K, x.info.Rows), x.info.Rows),
		Radius: radius,
		Recall: cmp.Or(opts.Recall, DefaultRecall),
		Eager:  x.searchers.coresToSpare(),
		Ignore: ivf.NoSlot,
	})
	if len(found) > MaxK {
		searcher.Shrink()
	}
	if err != nil {
		return Result{}, err
	}
	return Result{neighbors(found, x.info.Metric), work}, nil
}

func neighbors(found []topk.Key, metric Metric) []Neighbor {
	out := make([]Neighbor, len(found))
	for i, key := range found {
		out[i] = Neighbor{uint64(key.Item()), metric.Flip(key.Distance())}
	}
	return out
}

func (o SearchOptions) check() error {
	if !(o.Recall >= 0 && o.Recall <= 1) {
		return invalid("recall is %v, and must be from 0 to 1", o.Recall)
	}
	if o.K == 0 {
		return nil
	}
	return checkRange("k", o.K, 1, MaxK)
}

func checkQuery(query []float32, dim int, metric Metric) error {
	if len(query) != dim {
		return invalid("the query has %d dimensions, and the rows have %d", len(query), dim)
	}
	if err := score.Check(query, metric); err != nil {
		return invalid("in the query, %w", err)
	}
	return nil
}

func checkQueries(queries [][]float32, dim int, metric Metric) error {
	for i, query := range queries {
		if err := checkQuery(query, dim, metric); err != nil {
			return fmt.Errorf("query %d: %w", i, err)
		}
	}
	return nil
}
