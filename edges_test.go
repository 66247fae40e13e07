package diskann_test

import (
	"slices"
	"testing"

	"example.com/diskann"
	"example.com/diskann/simd"
)

// As in text, rows that share a rare word are near each other, though their lists go by topic.
func TestEdgesShortenALongScan(t *testing.T) {
	const rows, queries, dim = 12_000, 200, 160
	rng, all := seeded(1), make([][]float32, rows+queries)
	topics, words := make([][]float32, 1000), make([][]float32, 400)
	for _, vectors := range [][][]float32{topics, words} {
		for i := range vectors {
			vectors[i] = normal(rng, dim, 1)
		}
	}
	for i := range all {
		all[i] = normal(rng, dim, 0.3)
		simd.Combine(all[i], 1, all[i], 1, topics[rng.IntN(len(topics))])
		simd.Combine(all[i], 1, all[i], 1, words[rng.IntN(len(words))])
	}
	opts := diskann.BuildOptions{Lists: 1500, CodeBytes: 80}
	plain := build(t, all[queries:], opts)
	opts.Edges = 12
	linked := build(t, all[queries:], opts)
	compare := func(when string, truth truth) {
		t.Helper()
		var listsWith, listsWithout float64
		for _, k := range []int{3, 10, 30, 100} {
			search := diskann.SearchOptions{K: k}
			without, with := plain.measure(truth, search), linked.measure(truth, search)
			if min(with.recall, without.recall) < diskann.DefaultRecall-0.01 {
				t.Errorf("%s, k=%d: %+v with edges, and %+v without", when, k, with, without)
			}
			listsWith, listsWithout = listsWith+with.lists, listsWithout+without.lists
		}
		if listsWith > 0.96*listsWithout {
			t.Errorf("%s: %.0f lists with edges, and %.0f without", when, listsWith, listsWithout)
		}
	}
	compare("as built", plain.truthOf(all[:queries]))

	// Deleting a third of the rows has the segment rewritten.
	gone := make([]diskann.ID, rows/3)
	for i := range gone {
		gone[i] = diskann.Number(uint64(rows - 1 - i))
	}
	for _, f := range []*fixture{plain, linked} {
		f.Index, f.rows = openIndex(t, f.dir, diskann.OpenOptions{Writable: true, NoLearning: true}), f.rows[:rows-len(gone)]
		openMust(t, f.Delete(t.Context(), gone))
		openMust(t, f.Settle(t.Context()))
		openMust(t, f.Verify(t.Context()))
	}
	if info := linked.Info(); info.Edges != opts.Edges || info.DeadRows > 0 {
		t.Fatalf("after a merge: %+v", info)
	}
	compare("after a merge", plain.truthOf(all[:queries]))
}

func TestWhichRowsGetEdges(t *testing.T) {
	wide := diskann.Shape{Rows: 1_000_000, Dim: 384}
	for name, c := range map[string]struct {
		shape diskann.Shape
		opts  diskann.BuildOptions
		want  int
	}{
		"many wide rows":       {wide, diskann.BuildOptions{}, 32},
		"few":                  {diskann.Shape{Rows: 10_000, Dim: 384}, diskann.BuildOptions{}, 0},
		"narrow":               {diskann.Shape{Rows: 1_000_000, Dim: 128}, diskann.BuildOptions{}, 0},
		"asked for":            {wide, diskann.BuildOptions{Edges: 5}, 5},
		"refused":              {wide, diskann.BuildOptions{NoEdges: true}, 0},
		"served from disk":     {wide, diskann.BuildOptions{ServingMemory: 64 << 20}, 0},
		"no room to find them": {wide, diskann.BuildOptions{Memory: 200 << 20}, 0},
	} {
		plan, err := diskann.PlanBuild(t.TempDir(), c.shape, c.opts)
		if err != nil || plan.Edges != c.want {
			t.Errorf("%s: %+v, error %v", name, plan, err)
		}
	}
	sizes := []int{384, 512, 768, 1024, 1536, 3072}
	if at := slices.IndexFunc(sizes, func(dim int) bool {
		shape := diskann.Shape{Rows: 200_000, Dim: dim}
		return float64(must(diskann.PlanBuild(t.TempDir(), shape, diskann.BuildOptions{})).DiskBytes) > 1.2*float64(shape.Rows*shape.RowBytes())
	}); at >= 0 {
		t.Errorf("with their edges, rows of %d dimensions take over 1.2 times their size", sizes[at])
	}
}
