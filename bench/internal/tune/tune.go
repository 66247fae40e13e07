// Package tune finds each system's fastest setting for a recall.
package tune

import (
	"cmp"
	"slices"
	"time"

	"example.com/diskann/bench/internal/system"
)

const (
	trialTime = 250 * time.Millisecond
	// Options are compared on a share of the queries; only the winner is calibrated on all.
	screeningShare = 5
	fewestQueries  = 100
	clearLead      = 1.5
)

// Recall is recall@10. Targets are met on WithTies, as in big-ann-benchmarks.
type Recall struct {
	Strict   *float64 `json:"strict"` // nil if the system does not give its neighbours
	WithTies float64  `json:"with_ties"`
}

// Point is a setting that reaches a target.
type Point struct {
	Setting system.Setting `json:"setting"`
	Recall  Recall         `json:"recall"`
	// TrialQPS sizes later runs.
	TrialQPS float64 `json:"trial_qps"`
}

// Queries returns how many of the available queries take about the given time.
func (p Point) Queries(duration time.Duration, available int) int {
	return min(max(int(p.TrialQPS*duration.Seconds()), fewestQueries), available)
}

// Best holds the best points for one target.
type Best struct {
	Throughput Point `json:"throughput"`
	Latency    Point `json:"latency"`
}

// Run searches with the first queries.
type Run func(setting system.Setting, queries int) (system.Sample, Recall, error)

// Tuner tunes one system.
type Tuner struct {
	traits  system.Traits
	run     Run
	queries int
	curves  map[[2]int]*curve // by choice and number of queries
}

// New returns a tuner that measures recall on the first queries.
func New(traits system.Traits, run Run, queries int) *Tuner {
	return &Tuner{traits, run, queries, map[[2]int]*curve{}}
}

// Tune returns the best points for a target, or nil if the system cannot reach it.
func (t *Tuner) Tune(target float64) (*Best, error) {
	latency, err := t.bestPoint(target, 1)
	if latency == nil {
		return nil, err
	}
	throughput, err := t.bestPoint(target, t.usualInFlight())
	if throughput == nil {
		return nil, err
	}
	best := Best{Throughput: *throughput, Latency: *latency}
	best.Throughput.TrialQPS = 0
	for _, throughput.Setting.InFlight = range t.traits.InFlight {
		if err := t.try(throughput); err != nil {
			return nil, err
		}
		if throughput.TrialQPS > best.Throughput.TrialQPS {
			best.Throughput = *throughput
		}
	}
	return &best, nil
}

// bestPoint times the choices of options, and calibrates the fastest that reaches the target.
func (t *Tuner) bestPoint(target float64, inFlight int) (*Point, error) {
	screening := t.queries
	if len(t.traits.Choices) > 1 {
		screening = min(max(t.queries/screeningShare, fewestQueries), t.queries)
	}
	type trial struct {
		choice int
		Point
	}
	var trials []trial
	for choice, options := range t.traits.Choices {
		found, err := t.curve(choice, screening).cheapest(target)
		if err != nil {
			return nil, err
		}
		if found == nil {
			continue
		}
		point := Point{Setting: system.Setting{Options: options, Effort: found.effort, InFlight: inFlight}}
		if err := t.try(&point); err != nil {
			return nil, err
		}
		trials = append(trials, trial{choice, point})
		// Choices ascend and speed has one peak, so those after a clear loser are slower still.
		if slices.ContainsFunc(trials, func(other trial) bool { return other.TrialQPS > clearLead*point.TrialQPS }) {
			break
		}
	}
	slices.SortStableFunc(trials, func(a, b trial) int { return cmp.Compare(b.TrialQPS, a.TrialQPS) })
	for _, fastest := range trials {
		found, err := t.curve(fastest.choice, t.queries).cheapest(target)
		if err != nil {
			return nil, err
		}
		if found != nil {
			fastest.Setting.Effort, fastest.Recall = found.effort, found.recall
			return &fastest.Point, nil
		}
	}
	return nil, nil
}

// try sets the point's speed from a short run, after a shorter one to size it if need be.
func (t *Tuner) try(p *Point) error {
	sized := p.TrialQPS > 0
	queries := p.Queries(trialTime, t.queries)
	sample, _, err := t.run(p.Setting, queries)
	p.TrialQPS = sample.QPS
	if err == nil && !sized && p.Queries(trialTime, t.queries) > 2*queries {
		return t.try(p)
	}
	return err
}

func (t *Tuner) curve(choice, queries int) *curve {
	key := [2]int{choice, queries}
	if t.curves[key] == nil {
		t.curves[key] = &curve{
			knob:        t.traits.Effort,
			mayLevelOff: len(t.traits.Choices) > 1,
			measure: func(effort float64) (Recall, error) {
				setting := system.Setting{Options: t.traits.Choices[choice], Effort: effort, InFlight: t.usualInFlight()}
				_, recall, err := t.run(setting, queries)
				return recall, err
			},
		}
	}
	return t.curves[key]
}

func (t *Tuner) usualInFlight() int { return t.traits.InFlight[len(t.traits.InFlight)/2] }
