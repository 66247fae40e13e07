package memgraph

import (
	"context"
	"math/rand/v2"
	"slices"

	"example.com/diskann/internal/parallel"
	"example.com/diskann/internal/topk"
	"example.com/diskann/simd"
)

const (
	baseDegree  = 24
	upperDegree = 12
	layerRatio  = 16 // nodes in a layer for each in the one above
	buildBeam   = 48
)

// BuildHNSW links one or more points by Euclidean distance. Every node can be
// reached from the entry. The result depends on the seed, not on the number of cores.
func BuildHNSW(ctx context.Context, points simd.Rows, seed uint64) (*Graph, error) {
	order := identity(points.Len())
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	g := &Graph{Ranked: slices.Clone(order[:max(1, len(order)/layerRatio)])}
	for size, degree := len(order), baseDegree; len(g.Layers) == 0 || size > 1; size, degree = size/layerRatio, upperDegree {
		g.Layers = append(g.Layers, Layer{degree, slices.Repeat([]uint32{None}, size*degree)})
	}
	workers := parallel.Workers(func() *linker {
		return &linker{walk: NewWalk(g), target: Euclidean{points, make([]float32, points.Dim)}}
	})
	for level := len(g.Layers) - 1; level >= 0; level-- {
		nodes := order
		if level > 0 {
			nodes = identity(g.Layers[level].Len())
		}
		if err := g.fill(ctx, workers, level, nodes); err != nil {
			return nil, err
		}
	}
	workers[0].connect()
	return g, nil
}

func identity(count int) []uint32 {
	numbers := make([]uint32, count)
	for i := range numbers {
		numbers[i] = uint32(i)
	}
	return numbers
}

// fill inserts nodes in growing batches. A batch first links itself to the graph
// as it stood, and is then linked back, so no two workers touch one node.
func (g *Graph) fill(ctx context.Context, workers []*linker, level int, nodes []uint32) error {
	layer := g.Layers[level]
	for _, w := range workers {
		w.level = level
	}
	var reverse []uint64 // target<<32 | source
	for done := 1; done < len(nodes); {
		batch := nodes[done:min(done+1+done/16, len(nodes))]
		err := parallel.For(ctx, workers, len(batch), 8, func(w *linker, first, end int) error {
			for _, node := range batch[first:end] {
				// The layers above lead into this one only once their nodes are in it.
				w.search(node, nodes[0], done >= len(nodes)/layerRatio)
				w.prune(layer.of(node))
			}
			return nil
		})
		if err != nil {
			return err
		}
		reverse = reverse[:0]
		for _, node := range batch {
			for _, target := range used(layer.of(node)) {
				reverse = append(reverse, uint64(target)<<32|uint64(node))
			}
		}
		slices.Sort(reverse)
		err = parallel.For(ctx, workers, len(reverse), 256, func(w *linker, first, end int) error {
			for i := first; i < end; i++ {
				if i == 0 || reverse[i]>>32 != reverse[i-1]>>32 {
					w.linkBack(reverse[i:])
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		done += len(batch)
	}
	return nil
}

func used(links []uint32) []uint32 {
	if end := slices.Index(links, None); end >= 0 {
		return links[:end]
	}
	return links
}

// linker is one worker's state while a layer is built.
type linker struct {
	walk          *Walk
	level         int
	target        Euclidean
	candidates    []topk.Key // nearest first
	nodes, points []uint32
	distances     []float32
}

func (l *linker) point(node uint32) uint32 {
	if l.level == 0 {
		return node
	}
	return l.walk.graph.Ranked[node]
}

func (l *linker) aim(node uint32) { l.target.Points.Load(l.target.Query, int(l.point(node))) }

// measure returns the distances from the node aimed at to nodes.
func (l *linker) measure(nodes []uint32) []float32 {
	l.points = l.points[:0]
	for _, node := range nodes {
		l.points = append(l.points, l.point(node))
	}
	l.distances = slices.Grow(l.distances[:0], len(nodes))[:len(nodes)]
	l.target.Score(l.distances, l.points)
	return l.distances
}

// search sets the candidates to the nodes near node, starting at entry unless it may descend.
func (l *linker) search(node, entry uint32, descend bool) {
	l.aim(node)
	l.walk.scorer = &l.target
	if descend {
		entry = l.walk.descend(l.level)
	}
	l.walk.enter(l.level, entry, buildBeam)
	l.walk.Next()
	l.candidates = append(l.candidates[:0], l.walk.expanded...)
}

// prune fills links with the candidates to which no nearer, kept one is closer.
func (l *linker) prune(links []uint32) {
	kept := links[:0]
	for _, candidate := range l.candidates {
		if len(kept) == len(links) {
			return
		}
		l.aim(candidate.Item())
		// A copy of a kept node is redundant, but a copy of this one hides nothing.
		hidden := func(distance float32) bool { return distance < candidate.Distance() || distance == 0 }
		if !slices.ContainsFunc(l.measure(kept), hidden) {
			kept = append(kept, candidate.Item())
		}
	}
	for i := len(kept); i < len(links); i++ {
		links[i] = None
	}
}

// linkBack adds the leading pairs, which share a target, to that target's links.
func (l *linker) linkBack(pairs []uint64) {
	target := uint32(pairs[0] >> 32)
	links := l.walk.graph.Layers[l.level].of(target)
	l.nodes = append(l.nodes[:0], used(links)...)
	for ; len(pairs) > 0 && uint32(pairs[0]>>32) == target; pairs = pairs[1:] {
		l.nodes = append(l.nodes, uint32(pairs[0]))
	}
	if len(l.nodes) <= len(links) {
		copy(links, l.nodes)
		return
	}
	l.aim(target)
	l.candidates = l.candidates[:0]
	for i, distance := range l.measure(l.nodes) {
		l.candidates = append(l.candidates, topk.NewKey(distance, l.nodes[i]))
	}
	slices.Sort(l.candidates)
	l.prune(links)
}

// connect links each base node that the entry cannot reach from the nearest that it can.
func (l *linker) connect() {
	base, entry := l.walk.graph.Layers[0], l.walk.graph.Ranked[0]
	reached := make([]bool, base.Len())
	flood := func(from uint32) {
		reached[from] = true
		for stack := []uint32{from}; len(stack) > 0; {
			node := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			for _, next := range used(base.of(node)) {
				if !reached[next] {
					reached[next], stack = true, append(stack, next)
				}
			}
		}
	}
	flood(entry)
	for node := range uint32(len(reached)) {
		if reached[node] {
			continue
		}
		l.search(node, entry, false)
		// A link that has to make way is kept as a path through the new node.
		if displaced := addLink(base.of(l.candidates[0].Item()), node); displaced != None {
			addLink(base.of(node), displaced)
		}
		flood(node)
	}
}

// addLink stores target in the first free place, or else the last, and returns what was there.
func addLink(links []uint32, target uint32) (displaced uint32) {
	place := &links[min(len(used(links)), len(links)-1)]
	displaced, *place = *place, target
	return displaced
}
