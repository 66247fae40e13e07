package memgraph

import (
	"math"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"example.com/diskann/internal/reference"
	"example.com/diskann/simd"
)

const lookahead = 16

type fixture struct {
	points [][]float32
	rows   simd.Rows
	graph  *Graph
	walk   *Walk // reused, as searches do
}

func build(t *testing.T, points [][]float32) *fixture {
	t.Helper()
	rows := simd.Floats(slices.Concat(points...), len(points[0]))
	graph, err := BuildHNSW(t.Context(), rows, 1)
	if err == nil {
		err = graph.Check(len(points))
	}
	if err != nil {
		t.Fatal(err)
	}
	return &fixture{points, rows, graph, NewWalk(graph)}
}

func (f *fixture) take(query []float32, count int, seeds ...uint32) (nodes []uint32) {
	f.walk.Start(&Euclidean{f.rows, query}, lookahead, seeds)
	for len(nodes) < count {
		node, _, ok := f.walk.Next()
		if !ok {
			break
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// recall judges the first 10 nodes by distance, so that ties are fair.
func (f *fixture) recall(queries [][]float32) float64 {
	const k = 10
	hits, distances := 0, make([]float64, len(f.points))
	for _, query := range queries {
		for node, point := range f.points {
			distances[node] = reference.SquaredL2(query, point)
		}
		limit := slices.Sorted(slices.Values(distances))[k-1]
		for _, node := range f.take(query, k) {
			if distances[node] <= limit {
				hits++
			}
		}
	}
	return float64(hits) / float64(k*len(queries))
}

func TestRecall(t *testing.T) {
	const dim = 12
	queries, clusters := reference.Normal(1, 100, dim, 0, 1), reference.Clusters(2, 50, 41, dim)
	var held, kept [][]float32
	for cluster := range slices.Chunk(clusters, 41) {
		held, kept = append(held, cluster[0]), append(kept, cluster[1:]...)
	}
	for name, c := range map[string]struct{ points, queries [][]float32 }{
		"normal":           {reference.Normal(3, 3000, dim, 0, 1), queries},
		"far clusters":     {kept, held},
		"each point twice": {slices.Repeat(reference.Normal(4, 1000, dim, 0, 1), 2), queries},
		"a third the same": {append(reference.Normal(5, 1400, dim, 0, 1), slices.Repeat(reference.Normal(6, 1, dim, 0, 1), 600)...), queries},
	} {
		t.Run(name, func(t *testing.T) {
			if recall := build(t, c.points).recall(c.queries); recall < 0.95 {
				t.Errorf("recall %.3f", recall)
			}
		})
	}
}

func TestEveryNodeIsYieldedOnce(t *testing.T) {
	sets := [][][]float32{reference.Clusters(1, 40, 30, 8), slices.Repeat(reference.Normal(2, 4, 8, 0, 1), 150)}
	for _, count := range []int{1, 2, 15, 16, 17, 32, 600} {
		sets = append(sets, reference.Normal(3, count, 8, 0, 1))
	}
	for _, points := range sets {
		f := build(t, points)
		for _, query := range [][]float32{points[0], points[len(points)-1], make([]float32, 8)} {
			nodes := f.take(query, math.MaxInt, 0, 0)
			if slices.Sort(nodes); len(nodes) != len(points) || len(slices.Compact(nodes)) != len(points) {
				t.Errorf("%d nodes were yielded of %d, or some twice", len(nodes), len(points))
			}
		}
	}
}

func TestOrderDoesNotDependOnEarlierSearches(t *testing.T) {
	used := build(t, reference.Normal(1, 1000, 24, 0, 1))
	for i, query := range reference.Normal(2, 20, 24, 0, 1) {
		fresh := fixture{rows: used.rows, walk: NewWalk(used.graph)}
		want := fresh.take(query, 1000, 5, 77)
		for _, count := range []int{1, 1000, 17, 300} {
			if !slices.Equal(used.take(query, count, 5, 77), want[:count]) {
				t.Errorf("query %d: the first %d nodes differ", i, count)
			}
		}
	}
}

func TestGraphDoesNotDependOnCores(t *testing.T) {
	points := reference.Normal(1, 2000, 8, 0, 1)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone := build(t, points).graph
	runtime.GOMAXPROCS(2)
	if !reflect.DeepEqual(alone, build(t, points).graph) {
		t.Error("the graphs differ")
	}
}

func TestCheckRefusesUnsafeGraphs(t *testing.T) {
	const count = 64
	for name, damage := range map[string]func(g *Graph){
		"no layers":          func(g *Graph) { g.Layers = nil },
		"no entry":           func(g *Graph) { g.Ranked = nil },
		"rank out of range":  func(g *Graph) { g.Ranked[1] = count },
		"too few ranks":      func(g *Graph) { g.Ranked = g.Ranked[:1] },
		"no degree":          func(g *Graph) { g.Layers[0].Degree = 0 },
		"short base":         func(g *Graph) { g.Layers[0].Links = g.Layers[0].Links[1:] },
		"link out of range":  func(g *Graph) { g.Layers[0].Links[9] = count },
		"link out of a tier": func(g *Graph) { g.Layers[1].Links[0] = uint32(g.Layers[1].Len()) },
	} {
		graph := build(t, reference.Normal(1, count, 4, 0, 1)).graph
		if damage(graph); graph.Check(count) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
