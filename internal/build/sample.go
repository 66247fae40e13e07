package build

import (
	"context"
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"slices"

	"example.com/diskann/internal/calibrate"
	"example.com/diskann/internal/score"
	"example.com/diskann/internal/stream"
	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

const (
	// MinCalibratedRows is the size below which an index is always searched exactly.
	MinCalibratedRows = 1000

	samplePerList, minSamplePerList = 48, 12
	minSampleRows                   = 20_000
	sampleBytes                     = 512 << 20
)

// sample is what the first pass learns of the rows.
type sample struct {
	rows     simd.Rows // distinct, and none of them a query
	distinct float64   // the part of the rows drawn that were distinct
	largest  float32   // the largest magnitude in any row
	// queries are held out of training, so that they fit the centroids no better than a user's will.
	queries []calibrate.Query
	queryAt map[uint32]int // by id
}

// drawSample checks every row, and picks those that train and those that calibrate.
func (b *builder) drawSample(ctx context.Context) error {
	rng := rand.New(rand.NewPCG(b.Seed, 1))
	s := &sample{rows: simd.Rows{Dim: b.shape.Dim, Element: b.shape.Element}, queryAt: map[uint32]int{}}
	if b.shape.Rows >= MinCalibratedRows {
		for len(s.queryAt) < min(calibrate.Queries, b.shape.Rows/2) {
			id := uint32(rng.IntN(b.shape.Rows))
			if _, taken := s.queryAt[id]; !taken {
				s.queryAt[id] = len(s.queryAt)
			}
		}
	}
	s.queries = make([]calibrate.Query, len(s.queryAt))
	queryIDs := slices.Sorted(maps.Keys(s.queryAt))

	left := b.shape.Rows - len(queryIDs)
	perList := max(minSamplePerList, min(samplePerList, sampleBytes/b.shape.RowBytes()/b.Lists))
	total := min(left, max(minSampleRows, perList*b.Lists))
	wanted, seen, seed := total, make(map[uint64]struct{}, total), maphash.MakeSeed()
	s.rows.Data = make([]byte, 0, total*b.shape.RowBytes())

	advance := b.phase("sample", b.shape.Rows)
	err := stream.Batches(ctx, b.src, func(first int, rows simd.Rows) error {
		largest, err := stream.Check(ctx, b.src, first, rows, b.Metric)
		s.largest = max(s.largest, largest)
		for i := range rows.Len() {
			if id := uint32(first + i); len(queryIDs) > 0 && queryIDs[0] == id {
				query := &s.queries[s.queryAt[id]]
				query.Vector, queryIDs = make([]float32, rows.Dim), queryIDs[1:]
				rows.Load(query.Vector, i)
				continue
			}
			if left--; rng.IntN(left+1) < wanted {
				wanted--
				row := rows.Slice(i, i+1).Data
				if seen[maphash.Bytes(seed, row)] = struct{}{}; len(seen) > s.rows.Len() {
					s.rows.Data = append(s.rows.Data, row...)
				}
			}
		}
		advance(rows.Len())
		return err
	})
	s.distinct, b.sample = float64(s.rows.Len())/float64(total), s
	return err
}

// usableQueries leaves out zero vectors where every row ties for them.
func (s *sample) usableQueries(metric vector.Metric) []calibrate.Query {
	return slices.DeleteFunc(s.queries, func(q calibrate.Query) bool { return metric != vector.L2 && score.Norm(q.Vector) == 0 })
}
