package main

import (
	"fmt"
	"math/rand/v2"

	"example.com/diskann"
	"example.com/diskann/simd"
)

// scene is an index: a set, a metric, and how its rows went in.
type scene struct {
	set    string
	metric diskann.Metric
	// upserted is the percentage of the rows that came after the bulk build.
	upserted int
}

func (s scene) String() string {
	if s.upserted == 0 {
		return fmt.Sprintf("%s, %v", s.set, s.metric)
	}
	return fmt.Sprintf("%s, %v, %d%% upserted", s.set, s.metric, s.upserted)
}

// span is the rows whose label lies from first up to end.
type span struct {
	label      string
	first, end int
}

// recallCase is a way of searching a scene.
type recallCase struct {
	scene
	name string
	// A filter keeps only the rows of keep, or all the others are deleted.
	keep    span
	deletes bool
	// without is how many of each query's nearest rows it leaves out.
	without int
	// seen leaves out as many of the rows that a default search finds instead, as an application does that has shown them.
	seen bool
	// change makes other queries of the set's.
	change func(rng *rand.Rand, query, other []float32)
	// learned says that the index has first answered 2,000 other queries.
	learned bool
	// onDisk leaves the codes there, and ranged asks for the rows within the distance of the k-th.
	onDisk, ranged bool
	// slow, if set, has it take so many times fewer queries.
	slow int
}

// fittedCases are those that were run while the stop rule was designed.
func fittedCases() (cases []recallCase) {
	for _, set := range []string{"questions-384", "questions-768"} {
		for _, metric := range []diskann.Metric{diskann.Cosine, diskann.InnerProduct} {
			s := scene{set, metric, 0}
			cases = append(cases, recallCase{scene: s, name: "first queries"}, recallCase{scene: s, name: "after 2,000", learned: true})
		}
	}
	usual, odd := span{"tag", 0, 1}, span{"tag", 1, 2}
	for _, upserted := range []int{0, 40, 100} {
		hidden, tenant := scene{"long-hidden", diskann.InnerProduct, upserted}, scene{"small-tenant", diskann.L2, upserted}
		cases = append(cases, recallCase{scene: scene{"long-late", diskann.InnerProduct, upserted}, name: "no filter"})
		if upserted != 40 {
			cases = append(cases,
				recallCase{scene: hidden, name: "short rows", keep: usual}, recallCase{scene: hidden, name: "long rows deleted", keep: usual, deletes: true},
				recallCase{scene: tenant, name: "no filter"}, recallCase{scene: tenant, name: "the tenant", keep: odd},
				recallCase{scene: scene{"topics", diskann.Cosine, upserted}, name: "4 of 20 topics", keep: span{"tag", 0, 4}})
		}
	}
	sift := scene{"sift-1m", diskann.L2, 0}
	cases = append(cases, recallCase{scene: sift, name: "no filter"}, recallCase{scene: sift, name: "4 of 20 topics", keep: span{"tag", 0, 4}})
	for _, below := range []int{500, 50, 1} {
		cases = append(cases,
			recallCase{scene: sift, name: fmt.Sprintf("%g%% scattered", float64(below)/10), keep: span{"bucket", 0, below}},
			recallCase{scene: sift, name: fmt.Sprintf("%g%% gathered", float64(below)/10), keep: span{"ring", 0, below}})
	}
	for _, without := range []int{10, 100, 1000} {
		cases = append(cases, recallCase{scene: sift, name: fmt.Sprint("without the nearest ", without), without: without})
	}
	return cases
}

// freshCases were made up afterwards, to see whether the rule holds where it was not fitted.
func freshCases() []recallCase {
	sift := scene{"sift-1m", diskann.L2, 0}
	short, wide := scene{"questions-384", diskann.Cosine, 0}, scene{"questions-768", diskann.InnerProduct, 0}
	lengths, lateLengths := scene{"log-normal", diskann.InnerProduct, 0}, scene{"log-normal", diskann.InnerProduct, 100}
	scales, stray := scene{"two-scales", diskann.L2, 40}, scene{"stray-tenant", diskann.Cosine, 40}
	copies, drift := scene{"near-copies", diskann.L2, 0}, scene{"drift", diskann.L2, 100}
	usual, odd := span{"tag", 0, 1}, span{"tag", 1, 2}
	halfZero := func(_ *rand.Rand, query, _ []float32) { clear(query[len(query)/2:]) }
	negated := func(_ *rand.Rand, query, _ []float32) { simd.Scale(query, -1) }
	difference := func(_ *rand.Rand, query, other []float32) { simd.Combine(query, 1, query, -1, other) }
	shuffled := func(rng *rand.Rand, query, _ []float32) {
		rng.Shuffle(len(query), func(i, j int) { query[i], query[j] = query[j], query[i] })
	}
	return []recallCase{
		{scene: sift, name: "half of each query zero", change: halfZero},
		{scene: sift, name: "queries tripled", change: func(_ *rand.Rand, query, _ []float32) { simd.Scale(query, 3) }},
		{scene: sift, name: "coordinates shuffled", change: shuffled},
		{scene: sift, name: "the outermost 2%", keep: span{"ring", 980, 1000}},
		{scene: sift, name: "a thin shell", keep: span{"ring", 400, 420}},
		{scene: sift, name: "one topic, without the nearest 30", keep: span{"tag", 7, 8}, without: 30},
		{scene: sift, name: "without the 10 that it found", without: 10, seen: true},
		{scene: sift, name: "without the 100 that it found", without: 100, seen: true},
		{scene: sift, name: "range", ranged: true},
		{scene: sift, name: "codes on disk", onDisk: true},
		{scene: sift, name: "codes on disk, 5% scattered", onDisk: true, keep: span{"bucket", 0, 50}},
		{scene: short, name: "4 of 20 topics", keep: span{"tag", 0, 4}},
		{scene: short, name: "1% scattered", keep: span{"bucket", 0, 10}},
		{scene: short, name: "without the nearest 50", without: 50},
		{scene: short, name: "one question less another", change: difference},
		{scene: wide, name: "one topic", keep: span{"tag", 3, 4}},
		{scene: wide, name: "queries negated", change: negated},
		{scene: wide, name: "range", ranged: true},
		{scene: lengths, name: "no filter"},
		{scene: lengths, name: "the shorter half", keep: usual},
		{scene: lengths, name: "without the nearest 300", without: 300},
		{scene: lateLengths, name: "no filter"},
		{scene: lateLengths, name: "the longer half deleted", keep: usual, deletes: true},
		{scene: scene{"long-late", diskann.InnerProduct, 40}, name: "short rows", keep: usual},
		{scene: scene{"long-late", diskann.InnerProduct, 40}, name: "queries negated", change: negated},
		{scene: scales, name: "no filter"},
		{scene: scales, name: "the large rows", keep: usual, slow: 25},
		{scene: scene{"two-scales", diskann.InnerProduct, 40}, name: "the small rows", keep: odd},
		{scene: stray, name: "no filter"},
		{scene: stray, name: "the tenant", keep: odd},
		{scene: stray, name: "the others", keep: usual},
		{scene: copies, name: "no filter"},
		{scene: copies, name: "half of the groups", keep: odd},
		{scene: copies, name: "range", ranged: true},
		{scene: drift, name: "no filter"},
		{scene: drift, name: "the first fifth", keep: span{"tag", 0, 2}},
		{scene: scene{"topics", diskann.Cosine, 0}, name: "19 of 20 topics deleted", keep: usual, deletes: true},
	}
}
