package calibrate

import (
	"context"
	"math"
	"slices"

	"example.com/diskann/internal/parallel"
	"example.com/diskann/internal/topk"
	"example.com/diskann/ivf"
	"example.com/diskann/ondisk"
	"example.com/diskann/rerank"
)

const (
	slackStep  = 0.125
	slackSteps = 41
	maxSlack   = slackStep * (slackSteps - 1)
	stopGrowth = 1.25
	// coverage is the part of the true neighbours whose lists a survey goes on to reach.
	coverage = 0.9995
)

// grid holds, for one k, the outcome of stopping after each number of lists with each slack.
type grid struct {
	k, queries int
	stops      []int
	cells      [][slackSteps]tally
}

func survey(ctx context.Context, segment *ondisk.Segment, queries []Query, step func()) ([]grid, error) {
	workers := parallel.Workers(func() *surveyor {
		return &surveyor{layout: &segment.Layout, bands: segment.Bands, scanner: ivf.NewScanner(segment), blockIndex: map[uint32]int32{}}
	})
	ranks := make([][]int, len(queries))
	err := parallel.For(ctx, workers, len(queries), 1, func(s *surveyor, i, _ int) error {
		ranks[i] = s.listRanks(&queries[i])
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, s := range workers {
		s.grids = planGrids(ranks, segment.Layout.Rows)
		s.trackers = make([]tracker, len(s.grids))
	}
	err = parallel.For(ctx, workers, len(queries), 1, func(s *surveyor, i, _ int) error {
		s.survey(&queries[i], i)
		step()
		return nil
	})
	grids := workers[0].grids
	for _, s := range workers[1:] {
		for i, g := range s.grids {
			for stop := range g.cells {
				for slack := range slackSteps {
					grids[i].cells[stop][slack].add(&g.cells[stop][slack])
				}
			}
		}
	}
	return grids, err
}

// planGrids returns empty grids that go as far as the neighbours' lists lie.
func planGrids(ranks [][]int, rows int) (grids []grid) {
	for _, rung := range rungs {
		if rung.k >= rows-1 {
			break
		}
		g := grid{k: rung.k, queries: min(rung.queries, len(ranks))}
		var needed []int
		for _, query := range ranks[:g.queries] {
			needed = append(needed, query[:g.k]...)
		}
		slices.Sort(needed)
		// A small sample may not have met its hard queries, so go a little further.
		last := needed[int(coverage*float64(len(needed)))] + 2
		for lists := 1; len(g.stops) == 0 || g.stops[len(g.stops)-1] < last; lists = max(lists+1, int(float64(lists)*stopGrowth)) {
			g.stops = append(g.stops, lists)
		}
		g.cells = make([][slackSteps]tally, len(g.stops))
		grids = append(grids, g)
	}
	return grids
}

// surveyor is one worker's state. It numbers the blocks that a query meets from 0.
type surveyor struct {
	layout   *ondisk.Layout
	bands    []ondisk.Band
	scanner  *ivf.Scanner
	grids    []grid
	trackers []tracker

	blockIndex  map[uint32]int32
	truthBlocks []int32
	slackNeeded []uint8 // by block: the first slack step at which it is read
	ties        []uint8
}

// tracker follows what a search for one k would hold.
type tracker struct {
	best       topk.Heap
	candidates []candidate
}

type candidate struct {
	ivf.Candidate
	block int32
}

// listRanks returns, for each true neighbour, how many lists it takes to reach it.
func (s *surveyor) listRanks(q *Query) []int {
	const farthest = 1 << 16
	ranks, waiting := slices.Repeat([]int{farthest}, len(q.Truth)), map[uint32][]int{}
	for i, key := range q.Truth {
		list := s.bands[s.scanner.BandOf(key.Item())].List
		waiting[list] = append(waiting[list], i)
	}
	s.scanner.Start(q.Vector, ivf.Goal{K: 1, Radius: rerank.NoRadius, Lists: 64})
	for rank := 1; len(waiting) > 0 && rank < farthest; rank++ {
		list, _ := s.scanner.Route()
		for _, i := range waiting[list] {
			ranks[i] = rank
		}
		delete(waiting, list)
	}
	return ranks
}

func (s *surveyor) indexOf(slot uint32) int32 {
	block := s.layout.BlockOf(slot)
	index, ok := s.blockIndex[block]
	if !ok {
		index = int32(len(s.slackNeeded))
		s.blockIndex[block], s.slackNeeded = index, append(s.slackNeeded, slackSteps)
	}
	return index
}

// survey scans for one query, and adds it to each grid that takes that many queries.
func (s *surveyor) survey(q *Query, number int) {
	grids := s.grids
	for number >= grids[len(grids)-1].queries {
		grids = grids[:len(grids)-1]
	}
	var stops []int // every grid's stops start alike
	for i, g := range grids {
		s.trackers[i].best.Reset(g.k, math.MaxFloat32)
		s.trackers[i].candidates = s.trackers[i].candidates[:0]
		if len(g.stops) > len(stops) {
			stops = g.stops
		}
	}
	clear(s.blockIndex)
	s.slackNeeded, s.truthBlocks = s.slackNeeded[:0], s.truthBlocks[:0]
	for _, key := range q.Truth {
		s.truthBlocks = append(s.truthBlocks, s.indexOf(key.Item()))
	}

	scanner := s.scanner
	scanner.Start(q.Vector, ivf.Goal{K: grids[len(grids)-1].k, Radius: rerank.NoRadius, Slack: maxSlack, Lists: stops[len(stops)-1], Ignore: q.Slot})
	var fresh []candidate
	for stop, lists := range stops {
		for len(scanner.Probed) < lists && scanner.Probe() {
			continue
		}
		fresh = fresh[:0]
		for _, c := range scanner.Candidates {
			fresh = append(fresh, candidate{c, s.indexOf(c.Slot)})
		}
		scanner.Candidates = scanner.Candidates[:0]
		for i, g := range grids {
			if stop < len(g.stops) {
				s.measure(&g.cells[stop], &s.trackers[i], fresh, q.Truth, g.k)
			}
		}
	}
}

// measure adds to cells what the search would find if it stopped here, at each slack.
func (s *surveyor) measure(cells *[slackSteps]tally, t *tracker, fresh []candidate, truth []topk.Key, k int) {
	for i := range fresh {
		t.best.Push(topk.NewKey(fresh[i].Estimate, fresh[i].Slot))
	}
	bound, kept := t.best.Bound().Distance(), t.candidates[:0]
	var blocks, found [slackSteps + 1]int
	for _, batch := range [][]candidate{t.candidates, fresh} {
		for i := range batch {
			c := &batch[i]
			if surprise := s.scanner.Surprise(&c.Candidate, bound); surprise <= maxSlack {
				kept = append(kept, *c)
				if step, needed := uint8(math.Ceil(float64(max(surprise, 0)/slackStep))), &s.slackNeeded[c.block]; step < *needed {
					blocks[*needed]--
					blocks[step]++
					*needed = step
				}
			}
		}
	}
	t.candidates = kept

	// Any of the rows that tie with the k-th will do, so count the first to be read.
	s.ties = s.ties[:0]
	open := k
	for i, key := range truth {
		if needed := s.slackNeeded[s.truthBlocks[i]]; key.Distance() < truth[k-1].Distance() {
			found[needed]++
			open--
		} else if key.Distance() == truth[k-1].Distance() {
			s.ties = append(s.ties, needed)
		} else {
			break
		}
	}
	slices.Sort(s.ties)
	for _, needed := range s.ties[:open] {
		found[needed]++
	}
	for i := range kept {
		s.slackNeeded[kept[i].block] = slackSteps
	}

	hits, read := 0, 0
	for step := range cells {
		hits, read = hits+found[step], read+blocks[step]
		cells[step].count(float64(hits)/float64(k), len(s.scanner.Probed), s.scanner.Codes, read, 1)
	}
}
