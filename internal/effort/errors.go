package effort

import (
	"math"

	"example.com/diskann/ivf"
	"example.com/diskann/ondisk"
)

// Reading is a candidate whose row has been read.
type Reading struct {
	Slot, Rank uint32
	Distance   float32
	// Error is how far the distance lay past the estimate, and Past how far the estimate lay
	// past the bound. Both are in the standard deviations that its band implies.
	Error, Past float32
}

// Errors is what one search knows of its estimates' errors: first what calibration
// measured, and then more and more what its own readings show.
type Errors struct {
	prior                ondisk.Noise
	weight, sum, squares float32 // of the readings
	bias, scale          float32
	// exact says that guesses are compared with an exact distance from the start. If they are only
	// compared with each other, the bias that they share does not matter.
	exact, stale bool
}

func newErrors(prior ondisk.Noise, exact bool) Errors {
	return Errors{prior: prior, exact: exact, stale: true}
}

// Weight returns how much a reading says of the rows that are still unread. The best
// estimates say less, as they are partly the luckiest.
func (r Reading) Weight() float32 { return max(0.1, min(1+r.Past/2, 1)) }

// Add takes a reading into account.
func (e *Errors) Add(r Reading) {
	const wildest = 1000 // keeps the squares finite
	weight, x := r.Weight(), max(-wildest, min(r.Error, wildest))-e.prior.Bias
	e.weight, e.sum, e.squares, e.stale = e.weight+weight, e.sum+weight*x, e.squares+weight*x*x, true
}

// update is that of a normal distribution whose mean and variance are both unknown.
func (e *Errors) update() {
	const scaleReadings = 6 // as many as the calibrated scale counts for
	readings := 1/e.prior.Doubt + e.weight
	variance := (scaleReadings*e.prior.Scale*e.prior.Scale + e.squares - e.sum*e.sum/readings) / (scaleReadings + e.weight)
	e.bias, e.scale, e.stale = e.prior.Bias+e.sum/readings, sqrt(variance), false
	if e.weight > 0 || e.exact {
		e.scale *= sqrt(1 + 1/readings)
	}
}

// Guess is a row's likely distance, on the scale of the estimates.
type Guess struct{ mean, precision float32 }

// Guess returns that of an estimate.
func (e *Errors) Guess(estimate, deviation float32) Guess {
	if e.stale {
		e.update()
	}
	return Guess{estimate + e.bias*deviation, 1 / (e.scale * deviation)}
}

// Within returns the chance that the row lies within a distance.
func (g Guess) Within(distance float32) float32 {
	z := (distance-g.mean)*g.precision*stepsPerDeviation + float32(len(chances)/2)
	if !(z > 0) {
		return 0
	}
	return chances[int(min(z, float32(len(chances)-1)))]
}

const stepsPerDeviation = 32

// chances is a normal distribution with somewhat heavier tails, as rows' errors differ in size within a band.
var chances = func() (table [10 * stepsPerDeviation]float32) {
	for i := range table {
		z := (float64(i-len(table)/2) + 0.5) / stepsPerDeviation
		table[i] = float32(1 / (1 + math.Exp(-1.65*z-0.04*z*z*z)))
	}
	return table
}()

// KthDistance returns the distance within which k of the candidates are expected to lie.
// Bound is their k-th best estimate.
func KthDistance(guesses []Guess, candidates []ivf.Candidate, bound float32, k int) float32 {
	var distance, deviation float32
	for i := range candidates {
		if candidates[i].Estimate == bound {
			distance, deviation = guesses[i].mean, 1/guesses[i].precision
		}
	}
	// The count grows about exponentially, so Newton's method on its logarithm needs few steps.
	for range 4 {
		var count, slope float32
		for _, g := range guesses {
			chance := g.Within(distance)
			count, slope = count+chance, slope+1.65*g.precision*chance*(1-chance)
		}
		step := max(-deviation, min(log(float32(k)/count)*count/(slope+1e-30), deviation))
		distance += step
		if max(step, -step) < deviation/4 {
			break
		}
	}
	return distance
}

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }
func exp(x float32) float32  { return float32(math.Exp(float64(x))) }

// log returns the natural logarithm of a positive number to within 0.001, in a fraction of the time of math.Log.
func log(x float32) float32 {
	bits := math.Float32bits(x)
	m := math.Float32frombits(bits&(1<<23-1)|127<<23) - 1
	return float32(int32(bits>>23&255)-127)*math.Ln2 + m*(0.9874+m*(-0.4084+m*0.1141))
}
