package report

import (
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/diskann/bench/internal/dataset"
	"example.com/diskann/bench/internal/system"
	"example.com/diskann/bench/internal/tune"
)

func TestSpread(t *testing.T) {
	if got, want := SpreadOf([]float64{9, 1, 2, 4}), (Spread{3, 1, 9}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	// The ratio of the medians would be 4.
	if got, want := RatioOf([]float64{2, 8, 9}, []float64{1, 2, 3}), (Spread{3, 2, 4}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func result(ram int64, qps ...float64) *Result {
	r := &Result{}
	r.Best.Throughput.Recall = tune.Recall{WithTies: 0.9}
	for _, speed := range qps {
		r.Throughput = append(r.Throughput, system.Sample{QPS: speed, IndexRAMBytes: ram})
		r.Latency = append(r.Latency, system.Sample{MeanMicros: 1e6 / speed, P99Micros: 2e6 / speed})
	}
	return r
}

func example() *Report {
	r := &Report{Set: dataset.Set{Name: "set"}, Targets: []float64{0.9, 0.99}, Systems: []*System{
		{Name: system.Ours, Results: []*Result{result(2e6, 4000, 8000, 6000), nil}},
		{Name: "lean", Results: []*Result{result(1e6, 1000, 4000, 1200), result(1e6, 500, 500, 500)}},
		{Name: "large", Traits: system.Traits{UsesPageCache: true}, Results: []*Result{result(3e6, 1, 1, 1), nil}},
	}}
	r.Compare()
	return r
}

func TestMarkdown(t *testing.T) {
	text := example().Markdown()
	for _, want := range []string{
		"| 0.9 | lean | 4.00× (2.00–5.00) | 0.25× (0.20–0.50) | 0.25× (0.20–0.50) | 2.0 / 1.0 **ours is larger** |\n",
		"| 2.0 / 3.0 |\n",
		"| 0.9 | large (cached) |",
		"| 0.99 | ours | not reached | | | | | | |\n",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

func TestSave(t *testing.T) {
	unreached := &Report{Set: dataset.Set{Name: "set"}, Targets: []float64{0.9}, Systems: []*System{{Results: []*Result{nil}}}}
	for _, r := range []*Report{example(), unreached} {
		folder := t.TempDir()
		if err := r.Save(folder); err != nil {
			t.Fatal(err)
		}
		var read Report
		if err := system.ReadJSON(filepath.Join(folder, "set.json"), &read); err != nil || read.Markdown() != r.Markdown() {
			t.Errorf("the JSON does not hold the whole report: %v", err)
		}
		picture, err := os.ReadFile(filepath.Join(folder, "set.png"))
		if err == nil {
			_, err = png.Decode(strings.NewReader(string(picture)))
		}
		if err != nil {
			t.Error(err)
		}
	}
}
