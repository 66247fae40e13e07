package vecfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// Neighbors holds K neighbours of each query, query after query, best first.
type Neighbors struct {
	K         int
	IDs       []uint32
	Distances []float32 // nil if unknown

	queries int // matters only when K is 0, where IDs cannot tell
}

// NewNeighbors returns room for k neighbours of each query.
func NewNeighbors(queries, k int) Neighbors {
	return Neighbors{K: k, IDs: make([]uint32, queries*k), Distances: make([]float32, queries*k), queries: queries}
}

// Queries returns the number of queries.
func (n Neighbors) Queries() int {
	if n.K == 0 {
		return n.queries
	}
	return len(n.IDs) / n.K
}

// ReadNeighbors reads an .ivecs file, or under any other name the truth format
// of big-ann-benchmarks, whose distances are optional:
//
//	uint32 queries | uint32 k | queries × k uint32 ids | queries × k float32 distances
func ReadNeighbors(path string) (Neighbors, error) {
	n, err := readNeighbors(path)
	if err != nil {
		return Neighbors{}, inFile(path, err)
	}
	return n, nil
}

func readNeighbors(path string) (Neighbors, error) {
	s, err := openStream(path)
	if err != nil {
		return Neighbors{}, err
	}
	defer s.Close()
	if ext, _ := extension(path); ext == ".ivecs" {
		return readIvecs(s)
	}
	return readBigANN(s)
}

func readBigANN(s *stream) (n Neighbors, err error) {
	var header [8]byte
	if err := readHeader(s, header[:]); err != nil {
		return n, err
	}
	n.queries, n.K = uint32At(header[:], 0), uint32At(header[:], 1)
	misfit := fmt.Errorf("is not a neighbour file: its length does not fit its header's %d queries of %d neighbours",
		n.queries, n.K)
	count := uint64(n.queries) * uint64(n.K)
	if !s.gzipped && count > uint64(s.size)/4 {
		return n, misfit
	}
	if n.IDs, err = readWords(s, count, identity); err != nil {
		return n, err
	}
	// Asking for one more shows whether the file goes on.
	if n.Distances, err = readWords(s, count+1, math.Float32frombits); err != nil {
		return n, err
	}
	if uint64(len(n.IDs)) != count || n.Distances != nil && len(n.Distances) != len(n.IDs) {
		return n, misfit
	}
	return n, nil
}

func readIvecs(s *stream) (n Neighbors, err error) {
	words, err := readWords(s, math.MaxUint64, identity)
	if err != nil {
		return n, err
	}
	if len(words) == 0 {
		return n, errors.New("is empty")
	}
	n.K = int(words[0])
	n.IDs = words[:0] // the ids move down over the prefixes
	for row := range slices.Chunk(words, 1+n.K) {
		if len(row) <= n.K || int(row[0]) != n.K {
			return n, fmt.Errorf("row %d does not have the %d neighbours that row 0 claims", n.queries, n.K)
		}
		n.IDs = append(n.IDs, row[1:]...)
		n.queries++
	}
	return n, nil
}

// readWords reads 4-byte values until it has limit of them or s ends, and returns
// nil if there are none. The file's size bounds what a false header can allocate.
func readWords[T any](s *stream, limit uint64, convert func(uint32) T) ([]T, error) {
	var words []T
	buf := make([]byte, 64<<10)
	for left := limit; left > 0; left = limit - uint64(len(words)) {
		n, err := fill(s, buf[:4*min(left, uint64(len(buf)/4))])
		if n%4 != 0 || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, errors.New("is cut short")
		}
		if words == nil && n > 0 {
			words = make([]T, 0, min(limit, uint64(s.size)/4))
		}
		for word := range slices.Chunk(buf[:n], 4) {
			words = append(words, convert(binary.LittleEndian.Uint32(word)))
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
	}
	return words, nil
}

func identity(word uint32) uint32 { return word }
