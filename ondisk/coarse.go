package ondisk

import (
	"errors"
	"iter"

	"example.com/diskann/memgraph"
	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

// MaxLists is the most lists in a segment.
const MaxLists = 1 << 27

// Coarse is the quantiser that divides rows into lists. With one part, each centroid
// is a list's. With two it is an inverted multi-index: each covers half of the axes,
// and list i·n + j, where the second has n centroids, joins centroids i and j.
type Coarse []CoarsePart

// CoarsePart is a set of centroids and the graph that routes among them. The graph's
// guide, if it has one, has vectors of the centroids' shape, biases and no projection.
type CoarsePart struct {
	Centroids simd.Rows
	Graph     memgraph.Graph
}

// Dim returns the number of axes.
func (c Coarse) Dim() (dim int) {
	for i := range c {
		dim += c[i].Centroids.Dim
	}
	return dim
}

// Centroids returns the number of stored centroids.
func (c Coarse) Centroids() (count int) {
	for i := range c {
		count += c[i].Centroids.Len()
	}
	return count
}

// Lists returns the number of lists.
func (c Coarse) Lists() int {
	count := 1
	for i := range c {
		count *= c[i].Centroids.Len()
	}
	return count
}

// CentroidsOf yields the numbers of a list's centroids, counted through all the parts.
func (c Coarse) CentroidsOf(list uint32) iter.Seq[int] {
	return func(yield func(int) bool) {
		if len(c) == 1 {
			yield(int(list))
		} else if second := c[1].Centroids.Len(); yield(int(list) / second) {
			yield(c[0].Centroids.Len() + int(list)%second)
		}
	}
}

// Centroid writes a list's centroid to dst, which has room for exactly that.
func (c Coarse) Centroid(dst []float32, list uint32) {
	for i := len(c) - 1; i >= 0; i-- {
		part, size := &c[i].Centroids, uint32(c[i].Centroids.Len())
		part.Load(dst[len(dst)-part.Dim:], int(list%size))
		dst, list = dst[:len(dst)-part.Dim], list/size
	}
}

func (c *Coarse) sections(codec *codec) {
	const maxParts, maxLayers = 2, 16
	repeated(codec, (*[]CoarsePart)(c), maxParts, func(part *CoarsePart) {
		centroids, guide := &part.Centroids, &part.Graph.Guide
		shape := [2]uint32{uint32(centroids.Dim), uint32(centroids.Element)}
		value(codec, &shape)
		centroids.Dim, centroids.Element = int(shape[0]), vector.Element(shape[1])
		array(codec, &centroids.Data)
		array(codec, &guide.Vectors.Data)
		if !guide.Empty() {
			guide.Vectors.Dim, guide.Vectors.Element = centroids.Dim, centroids.Element
		}
		array(codec, &guide.Bias)
		array(codec, &part.Graph.Ranked)
		repeated(codec, &part.Graph.Layers, maxLayers, func(layer *memgraph.Layer) {
			number(codec, &layer.Degree)
			array(codec, &layer.Links)
		})
	})
}

func (c Coarse) check(dim int) error {
	inconsistent := errors.New("inconsistent centroids")
	for i := range c {
		centroids := c[i].Centroids
		if centroids.Dim < 1 || centroids.Element > vector.Int8 || len(c) > 1 && centroids.Len() > 1<<16 {
			return inconsistent
		}
		if guide := &c[i].Graph.Guide; !guide.Empty() && (len(guide.Vectors.Data) != len(centroids.Data) || len(guide.Bias) != centroids.Len()) {
			return inconsistent
		}
		if err := c[i].Graph.Check(centroids.Len()); err != nil {
			return err
		}
	}
	if c.Dim() != dim || c.Lists() > MaxLists {
		return inconsistent
	}
	return nil
}
