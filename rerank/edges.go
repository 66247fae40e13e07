package rerank

import (
	"slices"

	"example.com/diskann/internal/topk"
	"example.com/diskann/ivf"
	"example.com/diskann/ondisk"
	"example.com/diskann/simd"
)

// follower scores, in RAM, the rows that the best rows' edges lead to.
type follower struct {
	leaders topk.Heap  // the rows whose edges are worth following
	owners  []topk.Key // the rows whose edges wait in edges
	edges   []uint32
	targets []uint32
	// scanned holds the probed lists, and each band's code blocks that an edge led to.
	scanned map[[2]uint32]struct{}
}

const wholeList = ondisk.NoEdge

// A few rows past the k-th are followed too: they are read already, and their edges are nearly as good.
const extraLeaders = 30

func (f *follower) reset(k int) {
	f.leaders.Reset(min(k, 1000)+extraLeaders, NoRadius)
	f.owners, f.edges = f.owners[:0], f.edges[:0]
	clear(f.scanned)
}

// offer copies the edges of a row if it is among the best for now.
func (f *follower) offer(row topk.Key, edges []uint32) {
	if f.leaders.Push(row) {
		f.owners, f.edges = append(f.owners, row), append(f.edges, edges...)
	}
}

// follow scans around the edges of the offered rows that are still among the best.
func (f *follower) follow(segment *ondisk.Segment, scanner *ivf.Scanner) (followed int) {
	if f.scanned == nil {
		f.scanned = make(map[[2]uint32]struct{})
	}
	if len(f.scanned) == 0 {
		for _, list := range scanner.Probed {
			f.scanned[[2]uint32{list, wholeList}] = struct{}{}
		}
	}
	f.targets = f.targets[:0]
	degree := len(f.edges) / max(1, len(f.owners))
	for i, row := range f.owners {
		if row <= f.leaders.Bound() {
			f.targets = append(f.targets, f.edges[i*degree:][:degree]...)
		}
	}
	f.owners, f.edges = f.owners[:0], f.edges[:0]
	slices.Sort(f.targets) // the order in which blocks arrived must not matter
	for _, slot := range f.targets {
		if int(slot) >= segment.Layout.Rows {
			break // NoEdge
		}
		band := segment.BandOf(slot)
		block := [2]uint32{uint32(band), slot / simd.BlockRows}
		_, probed := f.scanned[[2]uint32{segment.Bands[band].List, wholeList}]
		if _, done := f.scanned[block]; !probed && !done {
			f.scanned[block] = struct{}{}
			scanner.ProbeAround(band, slot)
			followed++
		}
	}
	return followed
}
