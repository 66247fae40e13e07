package diskann_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"example.com/diskann"
)

func TestPackedRowsGiveTheSameAnswersFromDiskCacheAndRAM(t *testing.T) {
	all := clustered(3000+50, 512)
	f := build(t, all[50:], diskann.BuildOptions{})
	if ratio := float64(f.pages()*4096) / (3000 * 512 * 4); ratio > 1.02 {
		t.Errorf("the rows take %.2f times their size", ratio)
	}
	tiers, answers := f.Info().Memory, func(index *diskann.Index, opts diskann.SearchOptions) (found [][]diskann.Neighbor) {
		for _, result := range must(index.SearchBatch(t.Context(), all[:50], opts)) {
			found = append(found, result.Neighbors)
		}
		return found
	}
	for _, opts := range []diskann.SearchOptions{{K: 10}, {K: 500}, {K: 10, Recall: 1}} {
		if o := f.measure(f.truthOf(all[:50]), opts); o.recall < 0.94 {
			t.Errorf("%+v: %+v", opts, o)
		}
		for _, memory := range []int64{tiers.All - 1<<20, tiers.All + 1<<20} {
			index := openIndex(t, f.dir, diskann.OpenOptions{Memory: memory, NoLearning: true})
			if info := index.Info(); info.RowsInRAM == (info.CacheBytes > 0) {
				t.Fatalf("in %d bytes: %+v", memory, info)
			}
			for range 2 {
				if !reflect.DeepEqual(answers(index, opts), answers(f.Index, opts)) {
					t.Errorf("%+v in %d bytes: the answers differ", opts, memory)
				}
			}
			openMust(t, index.Close())
		}
	}
}

func TestADamagedRowIsNotHiddenByItsNeighboursCachedPages(t *testing.T) {
	rows := clustered(3000, 512)
	f := build(t, rows, diskann.BuildOptions{})
	path := must(filepath.Glob(filepath.Join(f.dir, "*.blocks")))[0]
	data := must(os.ReadFile(path))
	for at := 100; at < len(data); at += 50 * (512*4 + 8) {
		data[at] ^= 1
	}
	openMust(t, os.WriteFile(path, data, 0o644))
	f.Index = openIndex(t, f.dir, diskann.OpenOptions{Memory: f.Info().Memory.All - 1<<20, NoLearning: true})
	failures := 0
	for _, query := range rows {
		result, err := f.Search(t.Context(), query, diskann.SearchOptions{K: 1})
		if errors.Is(err, diskann.ErrCorrupt) {
			failures++
		} else if err != nil || f.within(query, result.Neighbors, 0) != 1 {
			t.Fatalf("%v, error %v", result.Neighbors, err)
		}
	}
	if failures < len(rows)/50 || failures > len(rows)/2 {
		t.Errorf("%d searches failed", failures)
	}
}

func TestRoundedStorage(t *testing.T) {
	const built, dim = 2000, 300
	for store, c := range map[diskann.Storage]struct{ bytes, precision float64 }{diskann.StoreFloat16: {2, 2047}, diskann.StoreInt8: {1, 253}} {
		for _, metric := range metrics {
			t.Run(fmt.Sprint(store, " ", metric), func(t *testing.T) {
				// These values are far past what either type holds.
				all := transformed(clustered(built+200, dim), func(_, _ int, x float32) float32 { return 1e6 * x })
				f := build(t, all[:built], diskann.BuildOptions{Metric: metric, Store: store})
				if ratio := float64(f.pages()*4096) / (built * dim * c.bytes); ratio > 1.2 {
					t.Errorf("the rows take %.2f times their rounded size", ratio)
				}
				f.Index = openIndex(t, f.dir, diskann.OpenOptions{Writable: true, NoLearning: true})
				var late []diskann.Row
				for i := built; i < built+100; i++ {
					late = append(late, diskann.Row{ID: diskann.Number(uint64(i)), Vector: all[i]})
				}
				openMust(t, f.Upsert(t.Context(), late))
				stored := allRows(t, f.Index)
				f.rows = nil
				for i, row := range stored {
					f.rows = append(f.rows, row.Vector)
					most := float64(max(slices.Max(all[i]), -slices.Min(all[i]))) / c.precision
					if !slices.EqualFunc(row.Vector, all[i], func(a, b float32) bool { return math.Abs(float64(a-b)) <= most }) {
						t.Fatalf("row %d is %v, and was %v", i, row.Vector, all[i])
					}
				}
				if o := f.measure(f.truthOf(all[built+100:]), diskann.SearchOptions{K: 10}); o.recall < 0.94 { // which checks each score
					t.Errorf("%+v", o)
				}
				openMust(t, f.Compact(t.Context()))
				if !reflect.DeepEqual(allRows(t, f.Index), stored) {
					t.Error("rewriting the rows has changed them")
				}
			})
		}
	}
}
