package simd

import (
	"errors"
	"math"
)

// Words is the number of codewords of one sub-quantiser: a 4-bit code.
const Words = 16

// Codebook is a checked set of sub-quantisers, each over a few axes of a point.
// Sub-quantiser m owns the terms from ends[m-1] up to ends[m]. Term t reads axis
// axes[t], and words[16t:16t+16] are the 16 codewords' values on that axis.
type Codebook struct {
	dim        int
	axes, ends []uint32
	words      []float32
}

// NewCodebook checks the arrays, which it keeps and which must not change.
func NewCodebook(dim int, axes, ends []uint32, words []float32) (Codebook, error) {
	valid := len(ends) > 0 && int(ends[len(ends)-1]) == len(axes) && len(words) == Words*len(axes)
	var start uint32
	for _, end := range ends {
		valid = valid && end > start
		start = end
	}
	for _, axis := range axes {
		valid = valid && int(axis) < dim
	}
	if !valid {
		return Codebook{}, errors.New("inconsistent codebook")
	}
	return Codebook{dim, axes, ends, words}, nil
}

// Products sets out[16m+j] to the inner product of point with codeword j of
// sub-quantiser m, and returns the largest magnitude among them.
func (c *Codebook) Products(out, point []float32) float32 {
	require(len(point) == c.dim && len(out) >= Words*len(c.ends) && len(c.ends) > 0)
	return active.products(out, point, c.axes, c.ends, c.words)
}

// Encode takes the sub-quantisers in turn: it sets codes[m] to the codeword
// nearest to point, with each axis's squared error multiplied by its weight,
// and subtracts that codeword from point, which ends as the coding error.
func (c *Codebook) Encode(codes []byte, point, weights []float32) {
	require(len(point) == c.dim && len(weights) == c.dim && len(codes) >= len(c.ends) && len(c.ends) > 0)
	active.encode(codes, point, c.axes, c.ends, c.words, weights)
}

// Quantize sets dst[i] to 128 + scale·src[i], rounded to even. The length of src
// is a multiple of 16, and no product may pass ±127.
func Quantize(dst []byte, src []float32, scale float32) {
	require(len(dst) >= len(src) && len(src)%Words == 0)
	active.quantize(dst, src, scale)
}

func productsPortable(out, point []float32, axes, ends []uint32, words []float32) (peak float32) {
	term := 0
	for m, end := range ends {
		var sums [Words]float32
		for ; term < int(end); term++ {
			x := point[axes[term]]
			for j, word := range words[term*Words:][:Words] {
				sums[j] += x * word
			}
		}
		for j, sum := range sums {
			out[m*Words+j] = sum
			peak = max(peak, sum, -sum)
		}
	}
	return peak
}

func quantizePortable(dst []byte, src []float32, scale float32) {
	for i, x := range src {
		dst[i] = byte(128 + int(math.RoundToEven(float64(x*scale))))
	}
}

func encodePortable(codes []byte, point []float32, axes, ends []uint32, words, weights []float32) {
	start := 0
	for m, end := range ends {
		var errs [Words]float32
		for term := start; term < int(end); term++ {
			x, weight := point[axes[term]], weights[axes[term]]
			for j, word := range words[term*Words:][:Words] {
				errs[j] += (x - word) * (x - word) * weight
			}
		}
		best := leastOf(errs[:])
		codes[m] = byte(best)
		for ; start < int(end); start++ {
			point[axes[start]] -= words[start*Words+best]
		}
	}
}
