package ondisk

import (
	"io"

	"example.com/diskann/simd"
)

// The codes file is the code blocks of simd.Scan, back to back: slot s is row
// s%16 of block s/16. Neighbouring lists share a block, so nothing is padded but
// the last one.

// codeRange returns the bytes of the blocks that hold the slots from first up to end.
func codeRange(first, end uint32, codeBytes int) (from, to int) {
	size := simd.BlockBytes(codeBytes)
	return int(first/simd.BlockRows) * size, int((end+simd.BlockRows-1)/simd.BlockRows) * size
}

// CodeWriter writes codes in slot order, and works out each list's checksum.
type CodeWriter struct {
	out       io.Writer
	block     []byte
	slot      uint32
	ends      []uint32 // the slot after each list
	checksums []uint32
	open      int // the first list that may touch the current block
}

// NewCodeWriter returns a writer for lists that end at the given slots.
func NewCodeWriter(out io.Writer, codeBytes int, ends []uint32) *CodeWriter {
	return &CodeWriter{out: out, block: make([]byte, simd.BlockBytes(codeBytes)), ends: ends, checksums: make([]uint32, len(ends))}
}

// Append writes the next slot's code, followed by its correction byte.
func (w *CodeWriter) Append(code []byte) error {
	column := w.block[w.slot%simd.BlockRows:]
	for i, b := range code {
		column[i*simd.BlockRows] = b
	}
	if w.slot++; w.slot%simd.BlockRows == 0 {
		return w.flush()
	}
	return nil
}

func (w *CodeWriter) flush() error {
	first := (w.slot - 1) &^ (simd.BlockRows - 1)
	for w.ends[w.open] <= first {
		w.open++
	}
	for list, start := w.open, first; start < w.slot; list++ {
		if w.ends[list] > start {
			w.checksums[list] = extendChecksum(w.checksums[list], w.block)
		}
		start = w.ends[list]
	}
	_, err := w.out.Write(w.block)
	clear(w.block)
	return err
}

// Finish writes the last block and returns the lists' checksums.
func (w *CodeWriter) Finish() ([]uint32, error) {
	if w.slot%simd.BlockRows == 0 {
		return w.checksums, nil
	}
	return w.checksums, w.flush()
}
