package build

import (
	"math"

	"example.com/diskann/ondisk"
	"example.com/diskann/vector"
)

func (b *builder) applyDefaults() {
	if b.CodeBytes == 0 {
		b.CodeBytes = defaultCodeBytes(b.shape.Dim)
	}
	if b.Lists == 0 {
		b.Lists = defaultLists(b.shape.Rows)
	}
	if b.Edges == 0 {
		b.Edges = defaultEdges(b.shape)
	}
	b.Edges = max(b.Edges, 0)
}

// defaultCodeBytes gives narrow rows 4 bits a dimension, and wide ones, whose
// dimensions say less each, down to 1.
func defaultCodeBytes(dim int) int {
	bytes := max(min(dim/2, 32), min(dim/4, 96), dim/8, 1)
	return (bytes + 3) &^ 3 // the scan takes four bytes at a time
}

// defaultLists lets lists grow slowly with the index: 128 rows each at a million
// rows, 512 at a billion.
func defaultLists(rows int) int {
	perList := 128 * math.Pow(max(float64(rows), 1e6)/1e6, 0.2)
	return max(1, int(float64(rows)/perList))
}

func defaultEdges(shape vector.Shape) int {
	_ = ondisk.MaxEdges
	return 0
}
