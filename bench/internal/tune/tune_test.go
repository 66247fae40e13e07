package tune

import (
	"errors"
	"math"
	"testing"

	"example.com/diskann/bench/internal/system"
)

var modelTraits = system.Traits{
	Effort:   system.Knob{Min: 2, Max: 4096},
	Choices:  []system.Options{{"refine": 20}, {"refine": 50}, {"refine": 400}},
	InFlight: []int{2, 4, 8},
}

// modelRecall rises with effort, to a ceiling that refinement sets.
func modelRecall(s system.Setting) float64 {
	return 1 - 1/s.Effort - 1/float64(s.Options["refine"])
}

// model is a system that is fastest with 8 queries in flight.
func model(s system.Setting, _ int) (system.Sample, Recall, error) {
	qps := 1e5 * float64(s.InFlight) / (s.Effort + float64(s.Options["refine"]))
	return system.Sample{QPS: qps}, Recall{WithTies: modelRecall(s)}, nil
}

func TestTunePicksTheFastestSettingThatReachesTheTarget(t *testing.T) {
	tuner := New(modelTraits, model, 2000)
	for target, refine := range map[float64]int{0.9: 20, 0.95: 50, 0.99: 400} {
		best, err := tuner.Tune(target)
		if err != nil || best == nil {
			t.Fatalf("target %v: got %v, %v", target, best, err)
		}
		for inFlight, point := range map[int]Point{1: best.Latency, 8: best.Throughput} {
			lazier := point.Setting
			lazier.Effort = math.Floor(lazier.Effort * 0.95)
			if point.Setting.Options["refine"] != refine || point.Setting.InFlight != inFlight ||
				modelRecall(point.Setting) < target || modelRecall(lazier) > target+1e-9 {
				t.Errorf("target %v: got %+v", target, point)
			}
		}
	}
}

func TestTargetOutOfReach(t *testing.T) {
	if best, err := New(modelTraits, model, 2000).Tune(0.999); best != nil || err != nil {
		t.Errorf("got %+v, %v", best, err)
	}
}

func TestFailedRunEndsTuning(t *testing.T) {
	broken := errors.New("broken")
	run := func(system.Setting, int) (system.Sample, Recall, error) { return system.Sample{}, Recall{}, broken }
	if _, err := New(modelTraits, run, 2000).Tune(0.9); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestRecallKnobEndsOnAStep(t *testing.T) {
	c := curve{knob: system.Knob{Min: 2, Max: 1e4, IsRecall: true}, measure: func(effort float64) (Recall, error) {
		if effort < 37 {
			return Recall{WithTies: 0.9}, nil
		}
		return Recall{WithTies: 1}, nil
	}}
	found, err := c.cheapest(0.95)
	if err != nil || found == nil || found.effort < 37 || found.effort > 38 {
		t.Errorf("got %+v, %v", found, err)
	}
}
