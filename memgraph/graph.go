// Package memgraph builds and searches proximity graphs held in memory.
//
// The graph is an HNSW (Malkov and Yashunin). A Walk yields its nodes one at a
// time, roughly nearest first, so a caller need not know how many it will want.
package memgraph

import (
	"errors"
	"math"

	"example.com/diskann/simd"
)

// None pads a node's links.
const None = math.MaxUint32

// Graph is immutable once built, and safe for concurrent walks.
type Graph struct {
	// Layers run from the base, which has every node, to the top, which has few.
	Layers []Layer
	// Ranked lists the nodes of the layers above the base. A layer of n nodes has
	// the first n, and its links are positions in this list. Ranked[0] is the entry.
	Ranked []uint32
}

// Layer holds Degree links for each of its nodes, padded with None.
type Layer struct {
	Degree int
	Links  []uint32
}

// Len returns the number of nodes in the layer.
func (l Layer) Len() int { return len(l.Links) / l.Degree }

func (l Layer) of(node uint32) []uint32 { return l.Links[int(node)*l.Degree:][:l.Degree] }

// Check reports whether a graph that was read back is safe to walk over count points.
func (g *Graph) Check(count int) error {
	valid := len(g.Layers) > 0 && len(g.Ranked) > 0 && count < 1<<31
	for _, node := range g.Ranked {
		valid = valid && int(node) < count
	}
	below := len(g.Ranked)
	for level, layer := range g.Layers {
		if valid = valid && layer.Degree > 0 && layer.Len() > 0; !valid {
			break
		}
		size := layer.Len()
		if level == 0 {
			valid = size == count
		} else {
			valid, below = size <= below, size
		}
		for _, link := range layer.Links {
			valid = valid && (link == None || int(link) < size)
		}
	}
	if !valid {
		return errors.New("inconsistent graph")
	}
	return nil
}

// Scorer gives a walk its distances.
type Scorer interface {
	// Score sets out[i] to the distance of nodes[i]; lower is nearer.
	Score(out []float32, nodes []uint32)
}

// Euclidean scores points by their squared distance from Query.
type Euclidean struct {
	Points simd.Rows
	Query  []float32
}

// Score implements Scorer.
func (e *Euclidean) Score(out []float32, nodes []uint32) { e.Points.SquaredL2(out, e.Query, nodes) }
