package simd

import "unsafe"

// A code block holds 16 rows, byte by byte, so that one shuffle looks up all of them:
//
//	┌ byte 0 of rows 0…15 ┬ … ┬ byte n−1 of rows 0…15 ┬ correction of rows 0…15 ┐
//
// The low nibble of byte b is the code of sub-quantiser b, the high nibble that
// of sub-quantiser n+b. A table holds 16 entries for each low nibble and then,
// from its middle, 16 for each high nibble; the padding after each half is zero.
const (
	// BlockRows is the number of rows in a code block.
	BlockRows = 16
	// ScanSlack is how far past its last block Scan may read.
	ScanSlack = 32
)

// BlockBytes returns the size of a code block.
func BlockBytes(codeBytes int) int { return (codeBytes + 1) * BlockRows }

// TableBytes returns the size of a lookup table.
func TableBytes(codeBytes int) int { return 2 * Words * ((codeBytes + 3) &^ 3) }

// ScanTerms turns a row's sum of table entries into its estimated distance:
// Bias + Scale·sum + Step·correction. Rows at or under Limit are hits.
type ScanTerms struct {
	Bias, Scale, Step, Limit float32
}

// Scan estimates the rows of the first count blocks and returns the number of
// blocks with a hit. For the i-th of those, hits[i] is the block's position
// shifted left by 16 with one bit set per hit row, and estimates[16i:16i+16] are
// its rows' estimates. With block i it prefetches the block at position ahead[i],
// which may lie anywhere.
func Scan(blocks []byte, count, codeBytes int, table []byte, terms *ScanTerms, ahead []int32, estimates []float32, hits []uint32) int {
	require(count > 0 && count <= 1<<16 && codeBytes > 0 && len(blocks) >= count*BlockBytes(codeBytes)+ScanSlack &&
		len(table) == TableBytes(codeBytes) && len(estimates) >= count*BlockRows && len(hits) >= count && len(ahead) >= count)
	return active.scan(blocks, count, codeBytes, table, (*[4]float32)(unsafe.Pointer(terms)), ahead, estimates, hits)
}

func scanPortable(blocks []byte, count, codeBytes int, table []byte, terms *[4]float32, _ []int32, estimates []float32, hits []uint32) int {
	bias, scale, step, limit := terms[0], terms[1], terms[2], terms[3]
	found := 0
	for position := range count {
		block := blocks[position*BlockBytes(codeBytes):]
		var sums [BlockRows]int32
		for b := range codeBytes {
			low, high := (*[Words]byte)(table[b*Words:]), (*[Words]byte)(table[len(table)/2+b*Words:])
			for row, code := range (*[BlockRows]byte)(block[b*BlockRows:]) {
				sums[row] += int32(low[code&15]) + int32(high[code>>4])
			}
		}
		var mask uint32
		for row, sum := range sums {
			estimate := bias + scale*float32(sum) + step*float32(block[codeBytes*BlockRows+row])
			estimates[found*BlockRows+row] = estimate
			if estimate <= limit {
				mask |= 1 << row
			}
		}
		if mask != 0 {
			hits[found] = uint32(position)<<16 | mask
			found++
		}
	}
	return found
}
