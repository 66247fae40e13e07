package pq

import "example.com/diskann/simd"

// Table holds one point's inner products with every codeword, rounded to bytes.
// The inner product with a code is about Offset + Step × the sum of its entries.
type Table struct {
	Entries      []byte // as simd.Scan reads them
	Offset, Step float32

	book     *Codebook
	products []float32
}

// NewTable returns a table to be filled, by one goroutine at a time.
func (c *Codebook) NewTable() *Table {
	return &Table{Entries: make([]byte, simd.TableBytes(c.CodeBytes())), book: c, products: make([]float32, len(c.Ends)*simd.Words)}
}

// Fill computes the table of a point.
func (t *Table) Fill(point []float32) {
	t.Step = max(t.book.kernel.Products(t.products, point)/127, 1e-30)
	t.Offset = -128 * t.Step * float32(len(t.book.Ends))
	half := len(t.products) / 2
	simd.Quantize(t.Entries, t.products[:half], 1/t.Step)
	simd.Quantize(t.Entries[len(t.Entries)/2:], t.products[half:], 1/t.Step)
}

// Noise returns the variance that rounding adds to an inner product.
func (t *Table) Noise() float32 { return t.Step * t.Step * float32(len(t.book.Ends)) / 12 }
