package ondisk

import (
	"cmp"
	"errors"

	"example.com/diskann/memgraph"
	"example.com/diskann/opq"
	"example.com/diskann/pq"
	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

// Quantizer is all that training learns. Centroids and codes live in the working
// space, to which a row x, normalised first under cosine, maps as
// Rotation · Gain · (x − Centre).
type Quantizer struct {
	Centre []float32
	// Gain is a power of two that brings the centroids into the range of an int8, if it can.
	Gain      float32
	Rotation  opq.Rotation
	Codebook  pq.Codebook
	Centroids simd.Rows
	Graph     memgraph.Graph
}

const maxLayers = 16

func (q *Quantizer) sections(c *codec) {
	array(c, &q.Centre)
	value(c, &q.Gain)

	number(c, &q.Rotation.Block)
	number(c, &q.Rotation.Element)
	array(c, &q.Rotation.Matrix)

	array(c, &q.Codebook.Axes)
	array(c, &q.Codebook.Ends)
	array(c, &q.Codebook.Words)
	array(c, &q.Codebook.Weights)

	number(c, &q.Centroids.Element)
	array(c, &q.Centroids.Data)

	array(c, &q.Graph.Ranked)
	layers := len(q.Graph.Layers)
	if number(c, &layers); c.out == nil {
		q.Graph.Layers = make([]memgraph.Layer, min(layers, maxLayers))
	}
	for i := range q.Graph.Layers {
		number(c, &q.Graph.Layers[i].Degree)
		array(c, &q.Graph.Layers[i].Links)
	}
}

// prepare readies a quantiser that was read back, and checks that it is safe to use.
func (q *Quantizer) prepare(dim int) error {
	q.Rotation.Dim, q.Centroids.Dim = dim, dim
	if len(q.Centre) != dim || len(q.Codebook.Weights) != dim || q.Centroids.Element > vector.Int8 {
		return errors.New("inconsistent quantiser")
	}
	return cmp.Or(q.Rotation.Check(), q.Codebook.Prepare(), q.Graph.Check(q.Centroids.Len()))
}
