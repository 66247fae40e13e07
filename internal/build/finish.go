package build

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann/internal/calibrate"
	"example.com/diskann/internal/exact"
	"example.com/diskann/internal/parallel"
	"example.com/diskann/internal/topk"
	"example.com/diskann/ivf"
	"example.com/diskann/ondisk"
	"example.com/diskann/rerank"
	"example.com/diskann/simd"
)

// finish opens the segment as a search would, gives it its edges and calibrates it.
func (b *builder) finish(ctx context.Context) (err error) {
	b.model = nil
	segment, err := ondisk.LoadSegment(b.FS, b.folder.dir, &b.manifest, &b.segment)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, segment.Close()) }()
	queries := b.sample.usableQueries(b.Metric)
	if err := b.sweep(ctx, segment, queries); err != nil || len(queries) == 0 {
		return err
	}
	var store *rerank.Store
	if b.Edges > 0 {
		if store, err = rerank.OpenStore(b.folder.path(b.segment.Blocks), &segment.Layout, rerank.StoreOptions{Logger: slog.New(slog.DiscardHandler)}); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, store.Close()) }()
	}
	advance := b.phase("calibrate", len(queries))
	b.segment.Ladders, err = calibrate.Ladders(ctx, segment, store, queries, func() { advance(1) })
	return err
}

// sweep passes once over the blocks, to write their edges and find the queries' true neighbours.
func (b *builder) sweep(ctx context.Context, segment *ondisk.Segment, queries []calibrate.Query) (err error) {
	layout, path := &segment.Layout, b.folder.path(b.segment.Blocks)
	file, err := b.FS.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()

	vectors := make([][]float32, len(queries))
	for i, query := range queries {
		vectors[i] = query.Vector
	}
	truth, linkers := exact.New(b.Metric, layout.Dim, vectors, calibrate.Neighbors), newLinkers(segment)
	rows := simd.Rows{Dim: layout.Dim, Element: layout.Element}
	advance := b.phase("link", layout.Rows)
	err = layout.Sweep(file, path, func(data []byte, first int) error {
		if b.Edges > 0 {
			if err := link(ctx, linkers, layout, data, first); err != nil {
				return err
			}
			if _, err := file.WriteAt(data, layout.Offset(first)); err != nil {
				return err
			}
		}
		rows.Data = rows.Data[:0]
		for i := range len(data) / layout.BlockBytes {
			rows.Data = append(rows.Data, layout.View(data[i*layout.BlockBytes:], first+i).Vectors.Data...)
		}
		defer advance(rows.Len())
		return truth.Add(ctx, first*layout.RowsPerBlock, rows)
	})
	if err != nil {
		return err
	}
	for i := range queries {
		queries[i].Truth = slices.DeleteFunc(truth.Nearest(i), func(key topk.Key) bool { return key.Item() == queries[i].Slot })
	}
	return file.Sync()
}

type linker struct {
	scanner *ivf.Scanner
	row     []float32
}

func newLinkers(segment *ondisk.Segment) []linker {
	return parallel.Workers(func() linker { return linker{ivf.NewScanner(segment), make([]float32, segment.Layout.Dim)} })
}

// link fills in the edges of a run of blocks.
func link(ctx context.Context, linkers []linker, layout *ondisk.Layout, data []byte, first int) error {
	return parallel.For(ctx, linkers, len(data)/layout.BlockBytes, 4, func(l linker, from, to int) error {
		for i := from; i < to; i++ {
			block := layout.View(data[i*layout.BlockBytes:], first+i)
			for row := range block.IDs {
				block.Vectors.Load(l.row, row)
				l.scanner.Edges(block.Edges(row), l.row, block.First+uint32(row))
			}
			layout.Seal(data[i*layout.BlockBytes:], first+i)
		}
		return nil
	})
}
