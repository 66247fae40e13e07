package ondisk

import (
	"cmp"
	"errors"

	"example.com/diskann/opq"
	"example.com/diskann/pq"
)

// Quantizer is all that training learns. Centroids and codes live in the working
// space, to which a row x, normalised first under cosine, maps as
// Rotation · Gain · (x − Centre).
type Quantizer struct {
	Centre []float32
	// Gain is a power of two that brings the centroids into the range of an int8, if it can.
	Gain     float32
	Rotation opq.Rotation
	Codebook pq.Codebook
	Coarse   Coarse
}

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

	q.Coarse.sections(c)
}

// prepare readies a quantiser that was read back, and checks that it is safe to use.
func (q *Quantizer) prepare(dim int) error {
	q.Rotation.Dim = dim
	if len(q.Centre) != dim || len(q.Codebook.Weights) != dim {
		return errors.New("inconsistent quantiser")
	}
	return cmp.Or(q.Rotation.Check(), q.Codebook.Prepare(), q.Coarse.check(dim))
}
