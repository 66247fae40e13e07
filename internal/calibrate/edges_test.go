package calibrate_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann"
	"example.com/diskann/internal/calibrate"
	"example.com/diskann/internal/reference"
	"example.com/diskann/internal/topk"
	"example.com/diskann/ivf"
	"example.com/diskann/ondisk"
	"example.com/diskann/rerank"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Edges pay only in indexes too large for a test, so this one makes lists dear instead.
func TestEdgesAreFollowedWhereTheyPay(t *testing.T) {
	const dim, k, calibrating = 24, 10, 300
	points, dir := reference.Normal(1, 4600, dim, 0, 1), t.TempDir()
	src := must(diskann.Rows(slices.Concat(points[600:]...), dim))
	must(0, diskann.Build(t.Context(), dir, src, diskann.BuildOptions{Edges: 8, Lists: 120}))
	m := must(ondisk.ReadManifest(vfs.Default, dir))
	segment := must(ondisk.LoadSegment(vfs.Default, dir, m, &m.Segments[0], ondisk.CodesInRAM))
	defer segment.Close()
	path := filepath.Join(dir, m.Segments[0].Blocks)
	store := must(rerank.OpenStore(path, &segment.Layout, rerank.StoreOptions{}))
	defer store.Close()

	slotOf, file := map[uint64]uint32{}, must(vfs.Default.Open(path))
	defer file.Close()
	must(0, segment.Layout.Sweep(file, path, 0, func(data []byte, number int) error {
		for data := range slices.Chunk(data, segment.Layout.BlockBytes) {
			block := segment.Layout.View(data, number)
			for row, id := range block.IDs {
				slotOf[uint64(id)] = block.First + uint32(row)
			}
			number++
		}
		return nil
	}))
	var queries []calibrate.Query
	for i, nearest := range must(diskann.Exact(t.Context(), src, points[:600], 1000, diskann.L2)) {
		q := calibrate.Query{Vector: points[i], Slot: ivf.NoSlot}
		for _, n := range nearest {
			q.Truth = append(q.Truth, topk.NewKey(n.Score, slotOf[n.ID]))
		}
		queries = append(queries, q)
	}
	if effort, _ := rerank.EffortFor(segment.Ladders, k, 0.95); effort.Follow {
		t.Error("edges are followed at the usual prices")
	}
	segment.Ladders = must(calibrate.Ladders(t.Context(), segment, store, queries[:calibrating], calibrate.Prices{List: 100, Page: 4}, func() {}))

	searcher, unseen, last := must(rerank.NewSearcher(segment, store)), queries[calibrating:], 0
	for _, target := range []float64{0.8, 0.9, 0.95, 0.98, 0.99, 0.995} {
		var hits, edges int
		for _, q := range unseen {
			found, work, err := searcher.Search(t.Context(), q.Vector, rerank.Plan{K: k, Radius: rerank.NoRadius, Recall: target, Ignore: ivf.NoSlot})
			must(0, err)
			ids := map[uint32]bool{}
			for _, key := range found {
				if key.Distance() <= q.Truth[k-1].Distance() && !ids[key.Item()] {
					hits++
				}
				ids[key.Item()] = true
			}
			edges += work.Edges
		}
		if recall := float64(hits) / float64(k*len(unseen)); recall < target-0.01 || hits < last || edges == 0 {
			t.Errorf("target %v: recall %.4f, %d hits after %d, %d edges", target, recall, hits, last, edges)
		}
		last = hits
	}
}
