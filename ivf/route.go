package ivf

import (
	"example.com/diskann/memgraph"
	"example.com/diskann/simd"
)

// lookahead is the same for rows and queries, so that a row's own vector is routed first to its list.
const lookahead = 12

// router walks the centroids' graph from a point in the working space.
type router struct {
	centroids simd.Rows
	walk      *memgraph.Walk
	point     []float32
	// reach, if set, makes it route by inner product plus each list's reach.
	reach []float32
}

func newRouter(centroids simd.Rows, graph *memgraph.Graph) *router {
	return &router{centroids: centroids, walk: memgraph.NewWalk(graph), point: make([]float32, centroids.Dim)}
}

// Score implements memgraph.Scorer.
func (r *router) Score(out []float32, lists []uint32) {
	if r.reach == nil {
		r.centroids.SquaredL2(out, r.point, lists)
		return
	}
	r.centroids.Dot(out, r.point, lists)
	for i, list := range lists {
		out[i] = -out[i] - r.reach[list]
	}
}

// Assigner finds the list of each row, for one goroutine.
type Assigner struct {
	projector
	router *router
}

// NewAssigner returns an assigner to the model's lists.
func (m *Model) NewAssigner() *Assigner {
	return &Assigner{projector{Model: m}, newRouter(m.Centroids, &m.Graph)}
}

// Assign sets lists[i] to the list with the centroid nearest to row i.
func (a *Assigner) Assign(lists []uint32, rows simd.Rows) {
	points := a.project(rows, len(lists), func(i int) int { return i })
	for i := range lists {
		a.router.point = points[i*rows.Dim:][:rows.Dim]
		a.router.walk.Start(a.router, lookahead, nil)
		lists[i], _, _ = a.router.walk.Next()
	}
}
