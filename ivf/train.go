package ivf

import (
	"context"
	"math"
	"slices"

	"example.com/diskann/internal/kmeans"
	"example.com/diskann/internal/parallel"
	"example.com/diskann/internal/score"
	"example.com/diskann/memgraph"
	"example.com/diskann/opq"
	"example.com/diskann/pq"
	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

const (
	refineRounds     = 6
	refineCandidates = 40
	// residualRows is how many rows train the rotation and the codebook.
	residualRows = 16384
	// weightPower sets the cost of an error along an axis, as a power of its variance.
	// Queries differ from their neighbours most along the axes that vary most, so
	// errors there move the estimates most.
	weightPower = 0.8
)

// TrainOptions says what to train.
type TrainOptions struct {
	Metric           vector.Metric
	Lists, CodeBytes int
	Seed             uint64
	// Largest bounds the magnitude of every coordinate of every row to be indexed.
	Largest float32
	// Step is called after each of TrainSteps steps.
	Step func()
}

// TrainSteps is the number of steps that Train reports.
const TrainSteps = 4

// Train learns a model from one or more distinct rows. It also returns how many of
// them fell in each list; there are fewer lists than asked for if rows run out.
func Train(ctx context.Context, sample simd.Rows, opts TrainOptions) (*Model, []int, error) {
	m := newModel(sample, opts)
	points := kmeans.Points{Count: sample.Len(), Dim: sample.Dim, Load: func(dst []float32, row int) { m.centre(dst, sample, row) }}
	clusters, err := kmeans.Tree(ctx, points, opts.Lists, opts.Seed)
	if err != nil {
		return nil, nil, err
	}
	opts.Step()
	near, err := nearCentroids(ctx, simd.Floats(clusters.Centroids, sample.Dim), opts.Seed)
	if err == nil {
		err = clusters.Refine(ctx, points, near, refineRounds)
	}
	if err != nil {
		return nil, nil, err
	}
	opts.Step()
	residuals, lengths := sampleResiduals(points, clusters)
	if err := m.trainCodes(ctx, residuals, opts); err != nil {
		return nil, nil, err
	}
	opts.Step()
	m.batch.Apply(clusters.Centroids, nil)
	m.storeCentroids(clusters.Centroids, lengths[len(lengths)/10])
	graph, err := memgraph.BuildHNSW(ctx, m.Centroids, opts.Seed)
	if err != nil {
		return nil, nil, err
	}
	m.Graph = *graph
	opts.Step()
	sizes := make([]int, m.Centroids.Len())
	for _, list := range clusters.Assigned {
		sizes[list]++
	}
	return m, sizes, nil
}

// newModel finds the centre and the gain.
func newModel(sample simd.Rows, opts TrainOptions) *Model {
	dim, count := sample.Dim, min(sample.Len(), 2048)
	m := &Model{metric: opts.Metric}
	m.Gain, m.Centre = 1, make([]float32, dim)
	points, lengths := make([]float32, count*dim), make([]float32, count)
	for i := range count {
		m.centre(points[i*dim:][:dim], sample, i*sample.Len()/count)
	}
	m.Centre = kmeans.Centre(points, dim)
	simd.Floats(points, dim).SquaredL2(lengths, m.Centre, nil)
	slices.Sort(lengths)
	largest := float64(opts.Largest)
	if opts.Metric == vector.Cosine {
		largest = 1
	}
	// The farthest row's squares must stay well inside a float32.
	typical := max(math.Sqrt(float64(lengths[count*3/4])), largest*1e-12, 1e-20)
	m.Gain = float32(math.Ldexp(1, -math.Ilogb(typical)))
	return m
}

// nearCentroids returns, for each centroid, itself and those around it.
func nearCentroids(ctx context.Context, centroids simd.Rows, seed uint64) ([][]uint32, error) {
	graph, err := memgraph.BuildHNSW(ctx, centroids, seed)
	if err != nil {
		return nil, err
	}
	near := make([][]uint32, centroids.Len())
	routers := parallel.Workers(func() *router { return newRouter(centroids, graph) })
	return near, parallel.For(ctx, routers, len(near), 64, func(r *router, first, end int) error {
		for c := first; c < end; c++ {
			centroids.Load(r.point, c)
			r.walk.Start(r, 8, []uint32{uint32(c)})
			for list, _, ok := r.walk.Next(); ok && len(near[c]) < refineCandidates; list, _, ok = r.walk.Next() {
				near[c] = append(near[c], list)
			}
		}
		return nil
	})
}

// sampleResiduals returns some points' offsets from their centroids, scaled to
// length 1 so that no outlier outweighs the rest, and their sorted lengths before.
// There is always one, if only a zero.
func sampleResiduals(points kmeans.Points, clusters *kmeans.Clustering) (residuals []float32, lengths []float64) {
	dim, count := points.Dim, min(points.Count, residualRows)
	residuals = make([]float32, 0, count*dim)
	point := make([]float32, dim)
	for i := range count {
		row := i * points.Count / count
		points.Load(point, row)
		simd.Combine(point, 1, point, -1, clusters.Centroids[int(clusters.Assigned[row])*dim:])
		if length := score.Normalize(point); length > 0 {
			residuals, lengths = append(residuals, point...), append(lengths, length)
		}
	}
	if len(lengths) == 0 {
		return make([]float32, dim), []float64{0}
	}
	// Real lists have rows nearer and farther than their scale, and the codewords must cover them.
	for i := range lengths {
		simd.Scale(residuals[i*dim:][:dim], 0.75+0.5*float32(i%16)/15)
	}
	slices.Sort(lengths)
	return residuals, lengths
}

// trainCodes learns the rotation and the codebook, and overwrites residuals.
func (m *Model) trainCodes(ctx context.Context, residuals []float32, opts TrainOptions) error {
	dim := len(m.Centre)
	rotation, variances, err := opq.Train(ctx, residuals, dim)
	if err != nil {
		return err
	}
	m.Rotation, m.batch = *rotation, rotation.Batch()
	m.batch.Apply(residuals, nil)

	// Few rows make the small variances look smaller than they are.
	floor := 1e-6/float32(dim) + 0.25*float32(rotation.Block)/float32(len(residuals))
	weights, importance := make([]float32, dim), make([]float32, dim)
	var total float32
	for axis := range variances {
		variances[axis] += floor
		weights[axis] = float32(math.Pow(float64(variances[axis]), weightPower))
		importance[axis] = variances[axis] * weights[axis]
		total += weights[axis]
	}
	simd.Scale(weights, 1/total)
	book, err := pq.Train(ctx, residuals, opq.Allocate(importance, 2*opts.CodeBytes), weights, opts.Seed)
	if err == nil {
		m.Codebook = *book
	}
	return err
}

// storeCentroids keeps the centroids in the narrowest element type that moves none
// by a noticeable part of a tight list's radius. Routing waits on memory, so
// narrow centroids are fast as well as small.
func (m *Model) storeCentroids(centroids []float32, radius float64) {
	dim, largest := len(m.Centre), max(slices.Max(centroids), -slices.Min(centroids))
	if gain := float32(math.Ldexp(1, math.Ilogb(127/float64(max(largest, 0.25))))); gain > 1 {
		simd.Scale(centroids, gain)
		m.Gain, radius = m.Gain*gain, radius*float64(gain)
	}
	whole := make([]int8, len(centroids))
	for i, x := range centroids {
		whole[i] = int8(max(-127, min(math.Round(float64(x)), 127)))
	}
	moved := make([]float32, 1)
	fits := func(stored simd.Rows) bool {
		for c := range stored.Len() {
			if stored.Slice(c, c+1).SquaredL2(moved, centroids[c*dim:][:dim], nil); math.Sqrt(float64(moved[0])) > radius/6 {
				return false
			}
		}
		return true
	}
	if m.Centroids = (simd.Rows{Data: simd.Bytes(whole), Dim: dim, Element: vector.Int8}); fits(m.Centroids) {
		return
	}
	if m.Centroids = simd.Halves(centroids, dim); !fits(m.Centroids) {
		m.Centroids = simd.Floats(centroids, dim)
	}
}
