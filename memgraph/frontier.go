package memgraph

import (
	"math"
	"slices"

	"example.com/diskann/simd"
)

const group = simd.PanelWidth

var far = float32(math.Inf(1))

// frontier is a priority queue for a search that adds many nodes and takes few.
// Distances stay where they were scored, in groups of 32 whose least is found with
// SIMD. That has none of a heap's mispredicted branches.
type frontier struct {
	nodes     []uint32  // all that were added, in order
	distances []float32 // by node; far once taken, and as padding to a whole group
	best      []uint32  // by group: where in it the least distance is
	least     []float32 // by group, and padded in the same way
	top       []uint32  // by 32 groups: which of them has the least
	leader    int       // the group with the least of all, or −1 if that is not known
	filed     int       // how many nodes have distances
}

func (f *frontier) reset() {
	f.nodes, f.distances, f.least, f.filed = f.nodes[:0], f.distances[:0], f.least[:0], 0
}

var padding = slices.Repeat([]float32{far}, group)

// fresh returns the nodes appended since the last file, and the place for their distances.
func (f *frontier) fresh() ([]uint32, []float32) {
	for len(f.distances) < len(f.nodes) {
		if len(f.distances)/group == len(f.least) {
			f.least = append(f.least, padding...)
			f.best, f.top = slices.Grow(f.best[:len(f.distances)/group], group)[:len(f.least)], append(f.top[:len(f.least)/group-1], 0)
		}
		f.distances = append(f.distances, padding...)
	}
	return f.nodes[f.filed:], f.distances[f.filed:len(f.nodes)]
}

// file admits the fresh nodes, once their distances are set.
func (f *frontier) file() {
	if f.filed < len(f.nodes) {
		f.rank(f.filed/group, len(f.distances)/group)
		f.filed = len(f.nodes)
	}
}

func (f *frontier) rank(first, end int) {
	f.leader = -1
	simd.ArgMin(f.best[first:end], f.distances[first*group:])
	for g := first; g < end; g++ {
		f.least[g] = f.distances[g*group+int(f.best[g])]
	}
}

// nearest returns the place and distance of the nearest node, which is far if there is none.
func (f *frontier) nearest() (place int, distance float32) {
	if f.leader < 0 {
		simd.ArgMin(f.top, f.least)
		f.leader = int(f.top[0])
		for i, at := range f.top[1:] {
			if g := (i+1)*group + int(at); f.least[g] < f.least[f.leader] {
				f.leader = g
			}
		}
	}
	return f.leader*group + int(f.best[f.leader]), f.least[f.leader]
}

func (f *frontier) take(place int) uint32 {
	f.distances[place] = far
	f.rank(place/group, place/group+1)
	return f.nodes[place]
}
