package ivf

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"example.com/diskann/simd"
)

const (
	// bandSpread is the most by which the squared residuals of a band differ.
	bandSpread = 1 << bandBits
	bandBits   = 4
	// clumpRows is the fewest identical rows that get a band of their own.
	clumpRows = 32
)

// findClumps sets apart each large set of identical rows. All lists are in rising order.
func findClumps(rows simd.Rows) (clumps [][]uint32, rest []uint32) {
	row := func(i uint32) []byte { return rows.Slice(int(i), int(i)+1).Data }
	// Counting hashes clears nearly every row without a comparison.
	counts, hashes := make([]uint8, 1<<bits.Len(uint(rows.Len()/4))), make([]uint32, rows.Len())
	for i := range hashes {
		hashes[i] = uint32(xxhash.Sum64(row(uint32(i)))) & uint32(len(counts)-1)
		counts[hashes[i]] = min(counts[hashes[i]]+1, clumpRows)
	}
	rest = hashes[:0]
	var suspects []uint32
	for i, hash := range hashes {
		if counts[hash] < clumpRows {
			rest = append(rest, uint32(i))
		} else {
			suspects = append(suspects, uint32(i))
		}
	}
	slices.SortStableFunc(suspects, func(a, b uint32) int { return bytes.Compare(row(a), row(b)) })
	for len(suspects) > 0 {
		run := 1
		for run < len(suspects) && bytes.Equal(row(suspects[0]), row(suspects[run])) {
			run++
		}
		if run >= clumpRows {
			clumps = append(clumps, suspects[:run])
		} else {
			rest = append(rest, suspects[:run]...)
		}
		suspects = suspects[run:]
	}
	return clumps, rest
}

// groupByLength groups one or more members by their squared lengths, in steps around the median's.
func groupByLength(lengths []float32, members []uint32) (bands [][]uint32) {
	some := make([]float32, min(len(members), 31))
	for i := range some {
		some[i] = lengths[members[i*len(members)/len(some)]]
	}
	slices.Sort(some)
	const tiny = 1e-30
	unit := math.Sqrt(bandSpread) / (float64(some[len(some)/2]) + tiny)
	var levels []uint64
	for _, member := range members {
		level := (math.Float64bits((float64(lengths[member])+tiny)*unit)>>52 + 1) / bandBits // from the exponent
		at := slices.Index(levels, level)
		if at < 0 {
			at, levels, bands = len(levels), append(levels, level), append(bands, make([]uint32, 0, min(len(members), 256)))
		}
		bands[at] = append(bands[at], member)
	}
	return bands
}
