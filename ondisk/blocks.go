package ondisk

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"example.com/diskann/prefetch"
	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

// The blocks file holds the rows in slot order. A block is the fewest 4 KiB pages
// that hold one row, and holds as many rows as fit, n:
//
//	┌ n vectors ┬ zeros ┬ n ids: uint32 ┬ n × edges: uint32 slots ┬ checksum: uint32 ┐
//
// The checksum covers the rest of the block and starts from the segment's salt
// xor the block's number. Unused places in the last block are zero.
const (
	// MaxEdges is the most edges that a row may have.
	MaxEdges = 256
	// NoEdge fills the unused places among a row's edges.
	NoEdge = math.MaxUint32

	idBytes, edgeBytes, checksumBytes = 4, 4, 4
)

// Layout is the geometry of a blocks file.
type Layout struct {
	vector.Shape
	Edges        int
	BlockBytes   int
	RowsPerBlock int
	Salt         uint32
}

// NewLayout returns the layout of rows with the given number of edges each.
func NewLayout(shape vector.Shape, edges int, salt uint32) Layout {
	record := shape.RowBytes() + idBytes + edges*edgeBytes
	size := (record + checksumBytes + prefetch.PageSize - 1) / prefetch.PageSize * prefetch.PageSize
	return Layout{shape, edges, size, (size - checksumBytes) / record, salt}
}

// Blocks returns the number of blocks.
func (l *Layout) Blocks() int { return (l.Rows + l.RowsPerBlock - 1) / l.RowsPerBlock }

// BlockOf returns the number of the block that holds a slot.
func (l *Layout) BlockOf(slot uint32) uint32 { return slot / uint32(l.RowsPerBlock) }

// Offset returns where a block starts in the file.
func (l *Layout) Offset(block int) int64 { return int64(block) * int64(l.BlockBytes) }

// Block is a view of one block's bytes.
type Block struct {
	First   uint32 // the slot of its first row
	Vectors simd.Rows
	IDs     []uint32
	edges   []uint32
	degree  int
}

// Edges returns the edges of one of the block's rows.
func (b *Block) Edges(row int) []uint32 { return b.edges[row*b.degree:][:b.degree] }

// View interprets data as the given block, without copying it.
func (l *Layout) View(data []byte, block int) Block {
	first := block * l.RowsPerBlock
	count, end := min(l.RowsPerBlock, l.Rows-first), l.BlockBytes-checksumBytes
	numbers := view[uint32](data[end-l.RowsPerBlock*(idBytes+l.Edges*edgeBytes) : end])
	return Block{
		First:   uint32(first),
		Vectors: simd.Rows{Data: data[:count*l.RowBytes()], Dim: l.Dim, Element: l.Element},
		IDs:     numbers[:count],
		edges:   numbers[l.RowsPerBlock:],
		degree:  l.Edges,
	}
}

func (l *Layout) checksum(data []byte, block int) (sum uint32, place []byte) {
	end := l.BlockBytes - checksumBytes
	return extendChecksum(l.Salt^uint32(block), data[:end]), data[end:]
}

// Seal writes the checksum of a block.
func (l *Layout) Seal(data []byte, block int) {
	sum, place := l.checksum(data, block)
	binary.LittleEndian.PutUint32(place, sum)
}

// Check returns an ErrCorrupt, naming path, unless data is the given block as it was sealed.
func (l *Layout) Check(path string, data []byte, block int) error {
	if sum, place := l.checksum(data, block); sum != binary.LittleEndian.Uint32(place) {
		return Corrupt(path, fmt.Errorf("block %d: %w", block, errChecksum))
	}
	return nil
}

// Sweep reads the blocks file from start to end, and passes visit a few megabytes
// of checked blocks at a time, with the number of the first.
func (l *Layout) Sweep(file io.ReaderAt, path string, visit func(data []byte, first int) error) error {
	step := max(1, 8<<20/l.BlockBytes)
	buffer := make([]byte, min(step, l.Blocks())*l.BlockBytes)
	for first := 0; first < l.Blocks(); first += step {
		count := min(step, l.Blocks()-first)
		data := buffer[:count*l.BlockBytes]
		if _, err := file.ReadAt(data, l.Offset(first)); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		for i := range count {
			if err := l.Check(path, data[i*l.BlockBytes:], first+i); err != nil {
				return err
			}
		}
		if err := visit(data, first); err != nil {
			return err
		}
	}
	return nil
}

// BlockWriter writes rows in slot order. Their edges are left for a later pass.
type BlockWriter struct {
	out         io.Writer
	layout      Layout
	data        []byte
	block       Block
	number, row int
}

// NewBlockWriter returns a writer for exactly the layout's rows.
func NewBlockWriter(out io.Writer, layout Layout) *BlockWriter {
	return &BlockWriter{out: out, layout: layout, data: make([]byte, layout.BlockBytes)}
}

// Append writes the next slot.
func (w *BlockWriter) Append(id uint32, row []byte) error {
	if w.row == 0 {
		clear(w.data)
		w.block = w.layout.View(w.data, w.number)
	}
	copy(w.block.Vectors.Data[w.row*len(row):], row)
	w.block.IDs[w.row] = id
	if w.row++; w.row < len(w.block.IDs) {
		return nil
	}
	w.layout.Seal(w.data, w.number)
	w.number, w.row = w.number+1, 0
	_, err := w.out.Write(w.data)
	return err
}
