package rerank

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"example.com/diskann/ondisk"
)

func effort(lists int, slack float32, follow bool) ondisk.Effort {
	return ondisk.Effort{Lists: lists, Slack: slack, Follow: follow}
}

var ladders = []ondisk.Ladder{
	{K: 4, Steps: []ondisk.Step{{Recall: 0.5, Effort: effort(2, 0, false)}, {Recall: 0.75, Effort: effort(11, 1, false)}, {Recall: 0.99, Effort: effort(40, 3, true)}}},
	{K: 64, Steps: []ondisk.Step{{Recall: 0.5, Effort: effort(21, 1, false)}, {Recall: 0.9999, Effort: effort(200, 4, false)}}},
}

func TestEffortFor(t *testing.T) {
	for name, c := range map[string]struct {
		k      int
		recall float64
		want   ondisk.Effort
	}{
		"on a step":                 {4, 0.75, effort(11, 1, false)},
		"below the lowest step":     {4, 0.1, effort(2, 0, false)},
		"between steps, rounded up": {4, 0.625, effort(7, 0.5, false)},
		"towards a step with edges": {4, 0.87, effort(26, 2, true)},
		"just above the top":        {4, 0.993, effort(40, 3, true)},
		"below the least k":         {1, 0.75, effort(11, 1, false)},
		"between ladders, by log k": {16, 0.5, effort(12, 0.5, false)},
		"past the largest k":        {640, 0.5, effort(210, 1, false)},
	} {
		got, ok := EffortFor(ladders, c.k, c.recall)
		if !ok || got.Lists != c.want.Lists || got.Follow != c.want.Follow || math.Abs(float64(got.Slack-c.want.Slack)) > 1e-5 {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, ok, c.want)
		}
	}
}

func TestPatienceIsInterpolatedAndGrowsWithK(t *testing.T) {
	steps := []ondisk.Step{{Recall: 0.5, Effort: ondisk.Effort{Patience: 8}}, {Recall: 0.75, Effort: ondisk.Effort{Patience: 24}}}
	for k, want := range map[int]float32{10: 16, 30: 48} {
		if got, _ := EffortFor([]ondisk.Ladder{{K: 10, Steps: steps}}, k, 0.625); got.Patience != want {
			t.Errorf("k %d: got %+v, want a patience of %v", k, got, want)
		}
	}
}

func TestUnreachedRecallReadsEveryRow(t *testing.T) {
	for k, recall := range map[int]float64{4: 0.999, 16: 0.999, 64: 1} {
		if got, ok := EffortFor(ladders, k, recall); ok {
			t.Errorf("k %d, recall %v: got %+v", k, recall, got)
		}
	}
	if got, ok := EffortFor(nil, 10, 0.5); ok {
		t.Errorf("without ladders: got %+v", got)
	}
}

func TestMoreRecallNeverTakesLessEffort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k, low := rapid.IntRange(1, 200).Draw(t, "k"), rapid.Float64Range(0.4, 0.99).Draw(t, "low")
		less, _ := EffortFor(ladders, k, low)
		more, ok := EffortFor(ladders, k, rapid.Float64Range(low, 0.99).Draw(t, "high"))
		if !ok || less.Lists < 1 || more.Lists < less.Lists || more.Slack < less.Slack-1e-6 {
			t.Fatalf("%+v, then %+v and %v", less, more, ok)
		}
	})
}
