package rerank

import (
	"math"
	"sort"

	"example.com/diskann/ondisk"
)

// shortfall is how far a ladder's top may lie below a target and still serve it.
// A few thousand queries cannot tell recalls apart more finely.
const shortfall = 0.004

// EffortFor returns the effort at which searches for k rows reach a recall. It
// returns false if no calibrated effort does, and only reading every row will.
func EffortFor(ladders []ondisk.Ladder, k int, recall float64) (ondisk.Effort, bool) {
	if len(ladders) == 0 || recall >= 1 {
		return ondisk.Effort{}, false
	}
	i := sort.Search(len(ladders)-1, func(i int) bool { return ladders[i].K >= k })
	above, ok := climb(ladders[i].Steps, recall)
	if k > ladders[i].K { // past the calibration, lists grow no faster than k
		growth := float64(k) / float64(ladders[i].K)
		above.Lists, above.Patience = int(math.Ceil(float64(above.Lists)*growth)), above.Patience*float32(growth)
	}
	if k >= ladders[i].K || i == 0 {
		return above, ok
	}
	below, reached := climb(ladders[i-1].Steps, recall)
	low, high := float64(ladders[i-1].K), float64(ladders[i].K)
	return between(below, above, math.Log(float64(k)/low)/math.Log(high/low)), ok && reached
}

func climb(steps []ondisk.Step, recall float64) (ondisk.Effort, bool) {
	i := sort.Search(len(steps)-1, func(i int) bool { return steps[i].Recall >= recall })
	if i == 0 || steps[i].Recall <= recall {
		return steps[i].Effort, steps[i].Recall >= recall-shortfall
	}
	low, high := steps[i-1], steps[i]
	return between(low.Effort, high.Effort, (recall-low.Recall)/(high.Recall-low.Recall)), true
}

// between interpolates linearly between efforts that lie close together.
func between(a, b ondisk.Effort, part float64) ondisk.Effort {
	return ondisk.Effort{
		Lists:    int(math.Ceil(float64(a.Lists) + part*float64(b.Lists-a.Lists))),
		Patience: a.Patience + float32(part)*(b.Patience-a.Patience),
		Slack:    a.Slack + float32(part)*(b.Slack-a.Slack),
		Follow:   a.Follow || b.Follow,
	}
}
