package build

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann/internal/calibrate"
	"example.com/diskann/internal/parallel"
	"example.com/diskann/internal/score"
	"example.com/diskann/internal/stream"
	"example.com/diskann/ivf"
	"example.com/diskann/ondisk"
	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

var errNoQueries = fmt.Errorf("%w: no query is usable", stream.ErrInvalid)

// finish opens the segment as a search would, gives it its edges and calibrates it.
func (b *builder) finish(ctx context.Context) error {
	return b.withSegment(func(segment *ondisk.Segment) (err error) {
		part := ivf.Part{Segment: segment}
		if b.plan.codesInRAM {
			if part.Codes, err = segment.LoadCodes(); err != nil {
				return err
			}
			defer func() { err = cmp.Or(err, part.Codes.Close()) }()
		} else if err := segment.VerifyCodes(ctx); err != nil {
			return err
		}
		b.setAside(segment.Bytes() + segment.ListsBytes() + part.Codes.Bytes())
		if err := b.link(ctx, part); err != nil || b.shape.Rows < MinCalibratedRows {
			return err
		}
		b.state.Group.Calibration, err = b.calibrate(ctx, part)
		return err
	})
}

// usableQueries leaves out repeats, and zero vectors where every row ties for them.
func (b *builder) usableQueries() (queries [][]float32) {
	seen := make(rowSet, 2*len(b.Queries)+1)
	for _, query := range b.Queries {
		if seen.add(simd.Bytes(query)) && (b.Metric == vector.L2 || score.Norm(query) > 0) {
			queries = append(queries, query)
		}
	}
	return queries
}

func (b *builder) calibrate(ctx context.Context, part ivf.Part) (_ ondisk.Calibration, err error) {
	opts := calibrate.Options{Queries: b.usableQueries()}
	if b.plan != nil && b.plan.blocksInRAM {
		if opts.Blocks, err = part.LoadBlocks(); err != nil {
			return ondisk.Calibration{}, err
		}
		defer func() { err = cmp.Or(err, opts.Blocks.Close()) }()
		b.setAside(part.Bytes() + part.ListsBytes() + part.Codes.Bytes() + opts.Blocks.Bytes())
	}
	advance := b.report("calibrate", 0, calibrate.Steps(part.Layout.Rows, len(opts.Queries)))
	opts.Step = func() { advance(1) }
	return calibrate.Run(ctx, b.FS, part, opts)
}

// checkBlocks reads what an earlier run wrote, which may have been damaged since.
func (b *builder) checkBlocks(ctx context.Context, part ivf.Part) error {
	if !b.resumed {
		return nil
	}
	advance := b.report("check", 0, part.Layout.Blocks())
	return part.EachBlock(ctx, func(ondisk.Block) error {
		advance(1)
		return nil
	})
}

// link passes once over the blocks, to write their edges.
func (b *builder) link(ctx context.Context, part ivf.Part) (err error) {
	layout, path := &part.Layout, part.BlocksPath
	if layout.Edges == 0 {
		return b.checkBlocks(ctx, part)
	}
	file, err := b.FS.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()

	linkers := parallel.Workers(func() *linker {
		return &linker{layout: layout, path: path, scanner: ivf.NewSegmentScanner(part), row: make([]float32, layout.Dim)}
	})
	advance := b.report("edges", b.state.Swept, layout.Blocks())
	err = layout.Sweep(file, path, b.state.Swept, func(data []byte, first int) error {
		count := len(data) / layout.BlockBytes
		err := parallel.For(ctx, linkers, count, 1, func(l *linker, i, _ int) error { return l.link(data[i*layout.BlockBytes:], first+i) })
		if err == nil {
			_, err = file.WriteAt(data, layout.Offset(first))
		}
		if err != nil {
			return err
		}
		advance(count)
		if !b.due() {
			return nil
		}
		if err := file.Sync(); err != nil {
			return err
		}
		b.state.Swept = first + count
		return b.save()
	})
	if err != nil {
		return err
	}
	return file.Sync()
}

type linker struct {
	layout  *ondisk.Layout
	path    string
	scanner *ivf.Scanner
	row     []float32
	scratch ondisk.Scratch
}

// link checks a block and fills in its edges. An earlier try may have rewritten it
// in part, so it is sound if its checksum fits either no edges or the right ones.
func (l *linker) link(data []byte, number int) error {
	block := l.layout.View(data, number)
	for row := range block.IDs {
		clear(block.Edges(row))
	}
	damage := l.layout.Check(l.path, data, number)
	vectors := block.Vectors(&l.scratch)
	for row := range block.IDs {
		vectors.Load(l.row, row)
		l.scanner.Edges(block.Edges(row), l.row, block.First+uint32(row))
	}
	if damage != nil && l.layout.Check(l.path, data, number) != nil {
		return damage
	}
	l.layout.Seal(data, number)
	return l.scanner.Err()
}
