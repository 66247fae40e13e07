package opq

import (
	"cmp"
	"math"
	"slices"
)

const bitsPerGroup = 4

// Allocate deals axes out to groups of 4 bits each. An axis's importance is its
// variance times the weight of an error along it, and is positive.
//
// Bits are shared by reverse water-filling. An axis that earns none is left out;
// one that earns more than a group holds stands in several, and each codes what
// the groups before it left over.
func Allocate(importance []float32, groups int) [][]uint32 {
	type share struct {
		axis uint32
		bits float64
	}
	var shares []share
	for axis, bits := range waterFill(importance, float64(bitsPerGroup*groups)) {
		for ; bits > 1e-6; bits -= bitsPerGroup {
			shares = append(shares, share{uint32(axis), min(bits, bitsPerGroup)})
		}
	}
	slices.SortStableFunc(shares, func(a, b share) int { return cmp.Compare(b.bits, a.bits) })
	axes, loads := make([][]uint32, groups), make([]float64, groups)
	for _, s := range shares {
		lightest := slices.Index(loads, slices.Min(loads))
		axes[lightest] = append(axes[lightest], s.axis)
		loads[lightest] += s.bits
	}
	// Groups of one size together make the kernels' inner loops predictable.
	slices.SortStableFunc(axes, func(a, b []uint32) int { return len(a) - len(b) })
	return axes
}

// waterFill returns the bits for each axis that leave them all an equal error.
func waterFill(importance []float32, total float64) []float64 {
	bits := make([]float64, len(importance))
	low, high := -total-100, 100.0 // the error level, in bits
	for range 60 {
		level, sum := (low+high)/2, 0.0
		for axis, x := range importance {
			bits[axis] = max(0, math.Log2(float64(x))/2-level)
			sum += bits[axis]
		}
		if sum > total {
			low = level
		} else {
			high = level
		}
	}
	return bits
}
