package ondisk

import (
	"cmp"
	"io"

	"example.com/diskann/simd"
)

// The codes file is the code blocks of simd.Scan, back to back: slot s is row
// s%16 of block s/16. Neighbouring lists share a block, so nothing is padded but
// the last one.

// CodeWriter writes codes in slot order, and works out each list's checksum. It is
// plain data, so that a build can save it and go on later.
type CodeWriter struct {
	Block     []byte
	Slot      uint32
	Ends      []uint32 // the slot after each list
	Checksums []uint32 // final once the last slot is appended
	Open      int      // the first list that may touch the current block
}

// NewCodeWriter returns a writer for lists that end at the given slots.
func NewCodeWriter(codeBytes int, ends []uint32) *CodeWriter {
	return &CodeWriter{Block: make([]byte, simd.BlockBytes(codeBytes)), Ends: ends, Checksums: make([]uint32, len(ends))}
}

// Written returns how many bytes an unfinished writer has written.
func (w *CodeWriter) Written() int64 { return int64(w.Slot/simd.BlockRows) * int64(len(w.Block)) }

// Append writes the next slot's code, followed by its correction byte.
func (w *CodeWriter) Append(out io.Writer, code []byte) error {
	column := w.Block[w.Slot%simd.BlockRows:]
	for i, b := range code {
		column[i*simd.BlockRows] = b
	}
	if w.Slot++; w.Slot%simd.BlockRows != 0 && w.Slot != w.Ends[len(w.Ends)-1] {
		return nil
	}
	first := (w.Slot - 1) &^ (simd.BlockRows - 1)
	for w.Ends[w.Open] <= first {
		w.Open++
	}
	for list, start := w.Open, first; start < w.Slot; list++ {
		if w.Ends[list] > start {
			w.Checksums[list] = extendChecksum(w.Checksums[list], w.Block)
		}
		start = w.Ends[list]
	}
	_, err := out.Write(w.Block)
	clear(w.Block)
	return err
}

const (
	codeRunBytes = 16 << 10
	// CodeReaderBytes is about the most memory that a CodeReader takes.
	CodeReaderBytes = 2 << 20
)

// CodeReader gives one goroutine a segment's code blocks, wherever they are. Those
// left on disk come through a small cache.
type CodeReader struct {
	segment               *Segment
	blockBytes, runBlocks int
	runs                  []codeRun
	// Err is the first failure to read, after which codes are arbitrary.
	Err error
}

type codeRun struct {
	number int
	data   []byte
}

// NewCodeReader returns a reader of the segment's codes.
func (s *Segment) NewCodeReader() *CodeReader {
	r := &CodeReader{segment: s, blockBytes: simd.BlockBytes(s.Codebook.CodeBytes())}
	if r.runBlocks = 1 + codeRunBytes/r.blockBytes; s.codes == nil {
		r.runs = make([]codeRun, CodeReaderBytes/(r.runBlocks*r.blockBytes))
	}
	return r
}

// From returns the codes from a block on, as simd.Scan takes them, and how many of
// the wanted blocks that is. They are valid until the next call.
func (r *CodeReader) From(block, wanted int) (codes []byte, count int) {
	if r.runs == nil {
		return r.segment.codes[block*r.blockBytes:], wanted
	}
	number, skipped, size := block/r.runBlocks, block%r.runBlocks, r.runBlocks*r.blockBytes
	run := &r.runs[number%len(r.runs)]
	if run.data == nil {
		*run = codeRun{-1, make([]byte, size+simd.ScanSlack)}
	}
	if run.number != number {
		run.number = number
		_, err := r.segment.codeFile.ReadAt(run.data[:min(size, r.segment.codeFileBytes()-number*size)], int64(number*size))
		r.Err = cmp.Or(r.Err, err)
	}
	return run.data[skipped*r.blockBytes:], min(wanted, r.runBlocks-skipped)
}

// checksum returns that of the blocks that hold the slots from first up to end.
func (r *CodeReader) checksum(first, end uint32) (sum uint32) {
	for block, last := int(first/simd.BlockRows), int((end-1)/simd.BlockRows); first < end && block <= last; {
		codes, count := r.From(block, last-block+1)
		sum, block = extendChecksum(sum, codes[:count*r.blockBytes]), block+count
	}
	return sum
}
