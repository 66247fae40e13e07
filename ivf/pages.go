package ivf

import (
	"slices"

	"example.com/diskann/internal/topk"
	"example.com/diskann/simd"
)

// pager orders points so that near ones share a block, and near blocks are adjacent.
type pager struct {
	dim, rowsPerBlock   int
	total, sum, towards []float32
	positions           []float32
	keys                []topk.Key
}

func newPager(dim, rowsPerBlock int) pager {
	return pager{dim: dim, rowsPerBlock: rowsPerBlock, total: make([]float32, dim), sum: make([]float32, dim), towards: make([]float32, dim)}
}

// arrange reorders members, whose first takes slot first, by splitting them in two
// at a block's boundary until each part lies in one block.
func (p *pager) arrange(points []float32, members []uint32, first int) {
	boundary := p.rowsPerBlock - first%p.rowsPerBlock
	if len(members) <= max(boundary, 2) {
		return
	}
	cut := p.split(points, members, boundary)
	p.arrange(points, members[:cut], first)
	p.arrange(points, members[cut:], first+cut)
}

// split is 2-means whose parts may meet only at boundary plus a number of blocks.
// It sorts members along the line between the means, and returns where they meet.
func (p *pager) split(points []float32, members []uint32, boundary int) (cut int) {
	const rounds = 4
	rows, count := simd.Floats(points, p.dim), len(members)
	p.positions, p.keys = resized(p.positions, count), resized(p.keys, count)
	p.add(p.total, points, members)
	// The first line runs from the mean to the point farthest from it.
	simd.Combine(p.towards, 1/float32(count), p.total, 0, p.total)
	rows.SquaredL2(p.positions, p.towards, members)
	farthest := members[max(0, slices.Index(p.positions, slices.Max(p.positions)))]
	simd.Combine(p.towards, 1, points[int(farthest)*p.dim:], -1, p.towards)
	for round := 1; ; round++ {
		rows.Dot(p.positions, p.towards, members)
		for i, member := range members {
			p.keys[i] = topk.NewKey(p.positions[i], member)
		}
		slices.Sort(p.keys)
		for i, key := range p.keys {
			members[i] = key.Item()
		}
		if cut = p.bestCut(boundary); round == rounds {
			return cut
		}
		p.add(p.sum, points, members[:cut])
		rest := 1 / float32(count-cut)
		simd.Combine(p.towards, rest, p.total, -rest-1/float32(cut), p.sum)
	}
}

func (p *pager) add(sum, points []float32, members []uint32) {
	clear(sum)
	for _, member := range members {
		simd.Combine(sum, 1, sum, 1, points[int(member)*p.dim:])
	}
}

// bestCut returns the allowed cut of the sorted keys that separates their means most.
// Neither part may be tiny, which bounds the depth of the splitting.
func (p *pager) bestCut(boundary int) int {
	var total, left float64
	for _, key := range p.keys {
		total += float64(key.Distance())
	}
	count, best, bestGain := len(p.keys), boundary, -1.0
	for cut, next := 1, boundary; cut < count; cut++ {
		left += float64(p.keys[cut-1].Distance())
		if cut != next {
			continue
		}
		next += p.rowsPerBlock
		gap := left - total*float64(cut)/float64(count)
		if gain := gap * gap / float64(cut*(count-cut)); gain > bestGain && min(cut, count-cut) >= count/8 {
			best, bestGain = cut, gain
		}
	}
	return best
}
