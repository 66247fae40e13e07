package ivf

import (
	"math/rand/v2"
	"slices"

	"github.com/x448/float16"

	"example.com/diskann/internal/score"
	"example.com/diskann/ondisk"
	"example.com/diskann/pq"
	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

// Rows unlike those that trained the quantiser may be too few to earn one of their own. Their
// band then makes up for it: rows of another scale get a centre at that scale, and rows that
// leave their centroid in other directions get the isotropic codebook.

// centreOf sets dst to the point from which a band's rows are coded.
func centreOf(dst []float32, q *ondisk.Quantizer, origin []float32, band *ondisk.Band) {
	q.Coarse.Centroid(dst, band.List)
	if stretch := band.Stretch(); stretch != 1 {
		simd.Combine(dst, stretch, dst, 1-stretch, origin)
	}
}

// stretch moves a band's centre along the line from the origin, if most of its rows' offsets lie
// along that, and moves the offsets with it.
func (e *Encoder) stretch(band *ondisk.Band, residuals []float32, members []uint32) {
	const leastChange, leastGain, largest = 0.25, 0.5, 6e4
	if e.Metric == vector.Cosine {
		return
	}
	outward := e.point
	simd.Combine(outward, 1, e.centroid, -1, e.origin)
	e.corrections = resized(e.corrections, len(members))
	simd.Floats(residuals, len(outward)).Dot(e.corrections, outward, members)
	var along, squares float64
	for i, member := range members {
		along, squares = along+float64(e.corrections[i]), squares+float64(e.lengths[member])
	}
	change := along / float64(len(members)) / (float64(score.SquaredNorm(outward)) + 1e-30)
	if !(max(change, -change) > leastChange && change*along > leastGain*squares) {
		return
	}
	band.Stretched = max(1, float16.Fromfloat32(float32(max(-largest, min(1+change, largest))))) // the bits 0 mean no stretch
	for _, member := range members {
		residual := residuals[int(member)*len(outward):][:len(outward)]
		simd.Combine(residual, 1, residual, 1-band.Stretch(), outward)
		e.lengths[member] = score.SquaredNorm(residual)
	}
}

// misfits moves to the end those of a band's members that the isotropic codebook fits much better than the
// trained one just did, and returns how many they are. A few are worth a band only if they stand far out.
func (e *Encoder) misfits(residuals []float32, members []uint32) int {
	const better, farOut = 2, 8
	if e.isotropicMiss == 0 {
		return 0
	}
	isSuspect := func(member uint32) bool { return e.misses[member] > better*e.isotropicMiss*e.lengths[member] }
	if !slices.ContainsFunc(members, isSuspect) {
		return 0
	}
	misses := e.corrections[:len(members)]
	for i, member := range members {
		misses[i] = e.misses[member]
	}
	slices.Sort(misses)
	var usual, odd []uint32
	suspects := 0
	for _, member := range members {
		if isSuspect(member) {
			suspects++
		}
	}
	for _, member := range members {
		if isSuspect(member) && (2*suspects > len(members) || e.misses[member] > farOut*misses[len(misses)/2]) &&
			e.misses[member] > better*e.lengths[member]*e.missOfIsotropic(residuals[int(member)*len(e.point):]) {
			odd = append(odd, member)
		} else {
			usual = append(usual, member)
		}
	}
	if len(odd) > 0 {
		copy(members, slices.Concat(usual, odd))
	}
	return len(odd)
}

// missOfIsotropic returns the share of a residual's squared length that the isotropic codebook misses.
func (e *Encoder) missOfIsotropic(residual []float32) float32 {
	copy(e.point, residual)
	score.Normalize(e.point)
	e.Isotropic.Encode(e.code, e.point)
	return score.SquaredNorm(e.point)
}

// usualMissOfIsotropic returns the mean of that, or 0 if the quantiser has no such codebook.
func (e *Encoder) usualMissOfIsotropic() (mean float32) {
	const tries = 16
	rng := rand.New(rand.NewPCG(1, 1))
	for i := 0; i < tries && e.Isotropic.CodeBytes() > 0; i++ {
		for axis := range e.scratchRow {
			e.scratchRow[axis] = float32(rng.NormFloat64())
		}
		mean += e.missOfIsotropic(e.scratchRow) / tries
	}
	return mean
}

// tables holds a table for each codebook, made when it is first needed.
type tables [2]*pq.Table

func bookOf(band *ondisk.Band) int { return int(band.Flags / ondisk.Isotropic & 1) }

func (t *tables) of(q *ondisk.Quantizer, band *ondisk.Band) *pq.Table {
	if t[bookOf(band)] == nil {
		t[bookOf(band)] = q.CodebookOf(band).NewTable()
	}
	return t[bookOf(band)]
}
