package memgraph

import (
	"slices"

	"example.com/diskann/internal/topk"
)

// Walk is a beam search that can always go on. It yields a node once the next
// lookahead nodes of its beam have had their links followed, so the order does
// not depend on how many nodes are asked for.
//
// A Walk is reused from search to search, by one goroutine at a time.
type Walk struct {
	graph  *Graph
	scorer Scorer
	level  int

	// A key's item is a node, shifted left, with the low bit set once it is expanded.
	beam      []topk.Key // sorted past the first yielded
	spill     []topk.Key // what did not fit the beam, in case it has to grow
	width     int
	lookahead int
	yielded   int
	cursor    int // every key before it is expanded

	seen      []uint64
	visited   []uint32 // the set bits of seen
	mapped    []uint32
	distances []float32
}

// NewWalk returns a walk over a graph.
func NewWalk(graph *Graph) *Walk {
	return &Walk{graph: graph, seen: make([]uint64, (graph.Layers[0].Len()+63)/64)}
}

// Start begins a search from the top layer and from any seeds. A longer lookahead
// costs more and gives a truer order. Expected is how many nodes the caller is
// likely to take; it affects speed alone.
func (w *Walk) Start(scorer Scorer, lookahead, expected int, seeds []uint32) {
	w.scorer = scorer
	w.enter(0, w.descend(0), lookahead, expected)
	w.visit(w.graph.Ranked[:1]) // every node can be reached from the entry
	w.visit(seeds)
}

// descend walks greedily down to a level, and returns where it lands there.
func (w *Walk) descend(target int) uint32 {
	var rank uint32
	for level := len(w.graph.Layers) - 1; level > target; level-- {
		w.enter(level, rank, 1, 1)
		rank, _, _ = w.Next()
	}
	if target == 0 {
		return w.graph.Ranked[rank]
	}
	return rank
}

func (w *Walk) enter(level int, node uint32, lookahead, expected int) {
	for _, old := range w.visited {
		w.seen[old/64] = 0
	}
	w.level, w.lookahead, w.width, w.yielded, w.cursor = level, lookahead, max(expected, 1)+lookahead-1, 0, 0
	w.visited, w.beam, w.spill = w.visited[:0], w.beam[:0], w.spill[:0]
	w.visit([]uint32{node})
}

// Next returns the nearest node not yet returned that the search has found, and
// false when it has returned them all.
func (w *Walk) Next() (node uint32, distance float32, ok bool) {
	if w.yielded+w.lookahead > w.width {
		w.widen()
	}
	layer := w.graph.Layers[w.level]
	for w.cursor < min(len(w.beam), w.yielded+w.lookahead) {
		key := w.beam[w.cursor]
		w.beam[w.cursor] |= 1
		w.cursor++
		if key&1 == 0 {
			w.visit(layer.of(key.Item() >> 1))
		}
	}
	if w.yielded == len(w.beam) {
		return 0, 0, false
	}
	key := w.beam[w.yielded]
	w.yielded++
	return key.Item() >> 1, key.Distance(), true
}

func (w *Walk) widen() {
	w.width *= 2
	slices.Sort(w.spill) // all of it lies past the beam
	moved := min(len(w.spill), w.width-len(w.beam))
	w.beam = append(w.beam, w.spill[:moved]...)
	w.spill = slices.Delete(w.spill, 0, moved)
}

// visit scores those of nodes that are new, up to the first None, and files them in the beam.
func (w *Walk) visit(nodes []uint32) {
	before := len(w.visited)
	fresh, count, seen := slices.Grow(w.visited, len(nodes))[:before+len(nodes)], before, w.seen
	for _, node := range nodes {
		if node == None {
			break
		}
		word := seen[node/64]
		seen[node/64] = word | 1<<(node%64)
		fresh[count] = node
		count += int(^word >> (node % 64) & 1)
	}
	w.visited, fresh = fresh[:count], fresh[before:count]

	points := fresh
	if w.level > 0 {
		w.mapped = w.mapped[:0]
		for _, rank := range fresh {
			w.mapped = append(w.mapped, w.graph.Ranked[rank])
		}
		points = w.mapped
	}
	w.distances = slices.Grow(w.distances[:0], len(fresh))[:len(fresh)]
	w.scorer.Score(w.distances, points)
	for i, node := range fresh {
		key := topk.NewKey(w.distances[i], node<<1)
		if len(w.beam) == w.width && key > w.beam[w.width-1] {
			w.spill = append(w.spill, key)
		} else {
			w.insert(key)
		}
	}
}

func (w *Walk) insert(key topk.Key) {
	if len(w.beam) == w.width {
		w.spill = append(w.spill, w.beam[w.width-1])
	} else {
		w.beam = append(w.beam, key)
	}
	// A binary search whose only branch is its own length.
	beam, at := w.beam, w.yielded
	for span := len(beam) - at; span > 1; {
		half := span / 2
		var step int
		if beam[at+half-1] < key {
			step = 1
		}
		at += half & -step
		span -= half
	}
	copy(beam[at+1:], beam[at:])
	beam[at] = key
	w.cursor = min(w.cursor, at)
}
