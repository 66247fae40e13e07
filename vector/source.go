package vector

import "io"

// Shape describes a set of rows.
type Shape struct {
	Rows    int     `json:"rows"`
	Dim     int     `json:"dim"`
	Element Element `json:"element"`
}

// RowBytes returns the size of one row.
func (s Shape) RowBytes() int { return s.Dim * s.Element.Size() }

// Source is a set of rows that can be streamed from the start any number of times.
type Source interface {
	Shape() Shape
	// Open starts a pass. The reader yields the rows back to back, little-endian.
	Open() (io.ReadCloser, error)
	// Locate names a row for an error message, such as "base.fbin: row 17".
	Locate(row int) string
}
