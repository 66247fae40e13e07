// Package calibrate measures which search effort reaches which recall.
//
// Whether a search finds a true neighbour depends only on whether it reads that
// row's block, so one scan of each query, with no reads, measures every pairing
// of k, patience and slack at once. Only edge-following needs real searches.
package calibrate

import (
	"context"
	"math"
	"slices"

	"example.com/diskann/internal/topk"
	"example.com/diskann/ondisk"
	"example.com/diskann/rerank"
)

const (
	// Queries is how many queries a calibration wants.
	Queries = 2000
	// Bytes is about the memory that their truth takes, with a checkpoint of it.
	Bytes = 14 << 20
)

// rungs are the values of k that get a ladder. A larger k averages over more
// neighbours, so it takes fewer queries.
var rungs = []struct{ k, queries int }{
	{1, Queries}, {2, Queries}, {4, Queries}, {10, Queries}, {30, Queries}, {100, 1000}, {300, 500}, {1000, 500},
}

// Neighbors returns how many true neighbours, itself included, the i-th query needs.
// Those past the largest k show which rows tie with the k-th.
func Neighbors(query int) (count int) {
	for _, rung := range rungs {
		if query < rung.queries {
			count = rung.k + 16
		}
	}
	return count
}

// Query is a row of the index, used as a query that ignores its own slot.
type Query struct {
	Vector []float32
	Slot   uint32
	// Truth holds the distances and slots of its nearest other rows, nearest first.
	Truth []topk.Key
	// Copies is how many of those are the same vector as the query.
	Copies int
}

// serving returns the numbers of the queries for each rung, or none for a rung that
// has too few. A query's copies are trivial to find, and a user's queries will not
// have any, so a query serves only where they are a small part of k, if any does.
func serving(queries []Query, rows int) [][]int {
	const enough = 100
	chosen := make([][]int, len(rungs))
	for _, strict := range []bool{true, false} {
		for r, rung := range rungs {
			chosen[r] = nil
			for i, q := range queries[:min(rung.queries, len(queries))] {
				if rung.k < rows-1 && (!strict || 8*q.Copies <= rung.k) {
					chosen[r] = append(chosen[r], i)
				}
			}
			if strict && len(chosen[r]) < enough {
				chosen[r] = nil
			}
		}
		if slices.ContainsFunc(chosen, func(numbers []int) bool { return numbers != nil }) {
			break
		}
	}
	return chosen
}

// Ladders calibrates a segment with distinct queries in random order. It tries edges if
// there is a store to read them from, and calls step as each query is surveyed.
func Ladders(ctx context.Context, segment *ondisk.Segment, store *rerank.Store, queries []Query, step func()) ([]ondisk.Ladder, error) {
	grids, err := survey(ctx, segment, queries, step)
	if err != nil {
		return nil, err
	}
	var ladders []ondisk.Ladder
	var trial *edgeTrial
	if store != nil {
		if trial, err = newEdgeTrial(segment, store); err != nil {
			return nil, err
		}
	}
	for _, g := range grids {
		points := g.frontier(costsOf(segment))
		if trial != nil {
			var own []Query
			for _, i := range g.queries {
				own = append(own, queries[i])
			}
			if points, err = trial.improve(ctx, points, g.k, own); err != nil {
				return nil, err
			}
		}
		ladder := ondisk.Ladder{K: g.k}
		for _, p := range points {
			ladder.Steps = append(ladder.Steps, ondisk.Step{Recall: math.Floor(p.recall*1e5) / 1e5, Effort: p.effort})
		}
		ladders = append(ladders, ladder)
	}
	return ladders, nil
}

// point is a measured effort.
type point struct {
	effort       ondisk.Effort
	recall, cost float64
}

// tally sums the outcomes of queries at one effort.
type tally struct {
	queries, recall, squares    float64
	lists, codes, blocks, waits float64
}

func (t *tally) count(recall float64, lists, codes, blocks, waits int) {
	t.add(&tally{1, recall, recall * recall, float64(lists), float64(codes), float64(blocks), float64(waits)})
}

func (t *tally) add(other *tally) {
	t.queries, t.recall, t.squares = t.queries+other.queries, t.recall+other.recall, t.squares+other.squares
	t.lists, t.codes, t.blocks, t.waits = t.lists+other.lists, t.codes+other.codes, t.blocks+other.blocks, t.waits+other.waits
}

// point reports a recall below the mean by a margin for the luck of the sample,
// which also covers picking the luckiest of many efforts.
func (t *tally) point(effort ondisk.Effort, c costs) point {
	const standardErrors = 1.5
	mean := t.recall / t.queries
	margin := standardErrors * math.Sqrt(max(0, t.squares/t.queries-mean*mean)/t.queries)
	return point{effort, mean - margin, (t.lists*c.list + t.codes*c.code + t.blocks*c.block + t.waits*c.wait) / t.queries}
}

// costs are rough microseconds of a current core and an NVMe drive. They only
// weigh scanning against reading, and are fixed so that builds can be repeated.
type costs struct{ list, code, block, wait float64 }

func costsOf(segment *ondisk.Segment) costs {
	return costs{
		list:  0.15 + 0.0008*float64(segment.Layout.Dim),
		code:  0.00003 * float64(segment.Codebook.CodeBytes()+8),
		block: 3 + 1.5*float64(segment.Layout.BlockBytes)/4096,
		wait:  10,
	}
}

// frontier returns the cheapest way up through the grid that never lowers patience or
// slack, so that more effort never gives less recall. It heads for the cell with the
// most gain for its cost, but records each cell on the way: recall need not rise evenly.
func (g *grid) frontier(c costs) []point {
	at := func(stop, slack int) point {
		return g.cells[stop][slack].point(ondisk.Effort{Lists: g.lists, Patience: g.stops[stop], Slack: slackStep * float32(slack)}, c)
	}
	const leastGain = 2e-5
	path := []point{at(0, 0)}
	for stop, slack := 0, 0; ; {
		from, bestYield, toStop, toSlack := at(stop, slack), 0.0, stop, slack
		for i := stop; i < len(g.stops); i++ {
			for j := slack; j < slackSteps; j++ {
				next := at(i, j)
				if yield := (next.recall - from.recall) / max(next.cost-from.cost, 0.01); yield > bestYield && next.recall > from.recall+leastGain {
					bestYield, toStop, toSlack = yield, i, j
				}
			}
		}
		if bestYield == 0 {
			return path
		}
		for stop < toStop || slack < toSlack {
			if toStop-stop > toSlack-slack {
				stop++
			} else {
				slack++
			}
			if next := at(stop, slack); next.recall > path[len(path)-1].recall+leastGain {
				path = append(path, next)
			}
		}
	}
}
