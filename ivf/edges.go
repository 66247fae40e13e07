package ivf

import (
	"math"
	"slices"

	"example.com/diskann/ondisk"
	"example.com/diskann/simd"
)

// edgeLists is how many of a row's nearest other lists its edges are drawn from.
const edgeLists = 6

// Edges fills edges with the slots of a row's near neighbours in other lists, as
// their codes show them. Following an edge scans its whole code block, so no two
// lead to one block.
func (s *Scanner) Edges(edges []uint32, row []float32, slot uint32) {
	own := s.segment.Bands[s.BandOf(slot)].List
	s.Start(row, Goal{K: 2 * len(edges), Radius: math.MaxFloat32, Ignore: NoSlot})
	for len(s.Probed) < edgeLists {
		next, ok := s.route.take()
		if !ok {
			break
		}
		if next.list != own {
			s.probe(next)
		}
	}
	chosen := edges[:0]
	for _, key := range s.best.Sorted() {
		sameBlock := func(other uint32) bool { return other/simd.BlockRows == key.Item()/simd.BlockRows }
		if len(chosen) < len(edges) && !slices.ContainsFunc(chosen, sameBlock) {
			chosen = append(chosen, key.Item())
		}
	}
	for i := len(chosen); i < len(edges); i++ {
		edges[i] = ondisk.NoEdge
	}
}
