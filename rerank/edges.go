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
	owners  []topk.Key // the rows whose edges wait in edges
	edges   []uint32
	targets []uint32
	// scanned holds the probed lists, and each band's code blocks that an edge led to.
	scanned map[[2]uint32]struct{}
}

const wholeList = ondisk.NoEdge

func (f *follower) reset() {
	f.owners, f.edges = f.owners[:0], f.edges[:0]
	clear(f.scanned)
}

// offer copies the edges of a row that is among the best for now.
func (f *follower) offer(row topk.Key, edges []uint32) {
	f.owners, f.edges = append(f.owners, row), append(f.edges, edges...)
}

// follow scans around the edges of the offered rows that are still within bound.
func (f *follower) follow(segment *ondisk.Segment, scanner *ivf.Scanner, bound topk.Key) (followed int) {
	if f.scanned == nil {
		f.scanned = make(map[[2]uint32]struct{})
	}
	if len(f.scanned) == 0 {
		for _, list := range scanner.Probed {
			f.scanned[[2]uint32{list, wholeList}] = struct{}{}
		}
	}
	f.targets = f.targets[:0]
	for i, row := range f.owners {
		if row <= bound {
			f.targets = append(f.targets, f.edges[i*segment.Layout.Edges:][:segment.Layout.Edges]...)
		}
	}
	f.owners, f.edges = f.owners[:0], f.edges[:0]
	slices.Sort(f.targets) // the order in which blocks arrived must not matter
	for _, slot := range f.targets {
		if int(slot) >= segment.Layout.Rows {
			break // NoEdge
		}
		band := scanner.BandOf(slot)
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
