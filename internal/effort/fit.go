package effort

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"example.com/diskann/ondisk"
)

// Lesson is a step of a scan whose true neighbours are known.
type Lesson struct {
	Signs Signs
	// Unscanned is the share of them that lay in later lists.
	Unscanned, Weight float32
}

// Fit sets a rule's weights and limits, by logistic regression. The same lessons in the same order give the same rule.
func Fit(rule *ondisk.Rule, lessons []Lesson) {
	const rounds, least = 12, 100
	if len(lessons) < least {
		return
	}
	setLimits(rule, lessons)
	for range rounds {
		if newtonStep(rule, lessons) < 0.02 {
			break
		}
	}
}

// setLimits keeps the model from going far past what it has seen, but for the sign that says to go on.
func setLimits(rule *ondisk.Rule, lessons []Lesson) {
	const enough, tail = 4000, 500
	values := make([]float32, min(len(lessons), enough))
	for sign := range rule.Weights {
		for i := range values {
			values[i] = lessons[i*len(lessons)/len(values)].Signs[sign]
		}
		slices.Sort(values)
		// An index grows, and filters can be rarer than any that were made.
		if sign != shortfall && sign != listsSign && sign != hidden {
			rule.Low[sign], rule.High[sign] = values[len(values)/tail], values[len(values)-1-len(values)/tail]
		}
	}
}

// newtonStep improves the weights, and returns by about how much the log-odds changed.
func newtonStep(rule *ondisk.Rule, lessons []Lesson) float64 {
	const (
		// Where the misses are above focus no search stops, so those lessons count less.
		focus = 0.05
		// stiffness pulls each weight toward its prior.
		stiffness = 3
		n         = ondisk.Signs
	)
	var curvature [n * n]float64
	var gradient, x [n]float64
	for l := range lessons {
		lesson := &lessons[l]
		expected := float64(lesson.Signs.Unscanned(rule))
		weight := float64(lesson.Weight) * focus / (expected + focus)
		for i, sign := range lesson.Signs {
			x[i] = float64(max(rule.Low[i], min(sign, rule.High[i])))
			gradient[i] += weight * (float64(lesson.Unscanned) - expected) * x[i]
			scaled := weight * expected * (1 - expected) * x[i]
			for j, other := range x[:i+1] {
				curvature[j*n+i] += scaled * other
			}
		}
	}
	for i := range n {
		pull := float64(stiffness)
		if i == constant {
			pull /= 100
		}
		curvature[i*n+i] += pull
		gradient[i] -= pull * float64(rule.Weights[i]-prior[i])
	}
	var factors mat.Cholesky
	var step mat.VecDense
	if !factors.Factorize(mat.NewSymDense(n, curvature[:])) || factors.SolveVecTo(&step, mat.NewVecDense(n, gradient[:])) != nil {
		return 0
	}
	// A step that moves the odds far is cut short, as the curvature changes on the way.
	var squares float64
	for l := range lessons {
		var change float64
		for i, sign := range lessons[l].Signs {
			change += step.AtVec(i) * float64(max(rule.Low[i], min(sign, rule.High[i])))
		}
		squares += change * change
	}
	change := math.Sqrt(squares / float64(len(lessons)))
	for i := range rule.Weights {
		rule.Weights[i] += float32(step.AtVec(i) / max(1, change))
	}
	rule.Weights[shortfall] = max(rule.Weights[shortfall], prior[shortfall]/2)
	return change
}
