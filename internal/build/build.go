// Package build turns a stream of rows into an index folder.
//
// No phase holds all the rows. They are sampled, then dealt into scratch files by
// list, then laid out one scratch file at a time, and then swept once more, in
// slot order, for their edges and for the truth that calibration needs.
package build

import (
	"context"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann/ivf"
	"example.com/diskann/ondisk"
	"example.com/diskann/vector"
)

// Options are the checked options of the root package. Zero sizes take defaults.
type Options struct {
	Metric           vector.Metric
	CodeBytes, Lists int
	// Edges is the number for each row, or negative for none.
	Edges     int
	Overwrite bool
	Seed      uint64
	Progress  func(phase string, done, total int)
	FS        vfs.FS
}

// builder holds what each phase leaves for the next.
type builder struct {
	Options
	src    vector.Source
	shape  vector.Shape
	folder *folder

	sample   *sample
	model    *ivf.Model
	buckets  []bucket
	listEnds []uint32 // the slot after each list
	manifest ondisk.Manifest
	segment  ondisk.SegmentInfo
}

// Run builds the index of src in dir. If it fails, dir is as it was.
func Run(ctx context.Context, dir string, src vector.Source, opts Options) (err error) {
	b := &builder{Options: opts, src: src, shape: src.Shape()}
	b.applyDefaults()
	if b.folder, err = claim(opts.FS, dir, opts.Overwrite); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.folder.release()) }()

	b.manifest = ondisk.Manifest{Metric: b.Metric, Dim: b.shape.Dim, Element: b.shape.Element}
	if b.shape.Rows > 0 {
		for _, phase := range []func(context.Context) error{b.drawSample, b.train, b.partition, b.layOut, b.finish} {
			if err := phase(ctx); err != nil {
				return err
			}
		}
		b.manifest.Segments = []ondisk.SegmentInfo{b.segment}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return b.folder.publish(&b.manifest)
}

// phase reports the start of a phase, and returns a function that any goroutine
// may call to report more of it done.
func (b *builder) phase(name string, total int) (advance func(count int)) {
	var mu sync.Mutex
	done := 0
	advance = func(count int) {
		mu.Lock()
		defer mu.Unlock()
		if done += count; b.Progress != nil {
			b.Progress(name, done, total)
		}
	}
	advance(0)
	return advance
}

func (b *builder) train(ctx context.Context) error {
	advance := b.phase("train", ivf.TrainSteps)
	model, sizes, err := ivf.Train(ctx, b.sample.rows, ivf.TrainOptions{
		Metric:    b.Metric,
		Lists:     max(1, int(float64(b.Lists)*b.sample.distinct)),
		CodeBytes: b.CodeBytes,
		Seed:      b.Seed,
		Largest:   b.sample.largest,
		Step:      func() { advance(1) },
	})
	if err != nil {
		return err
	}
	b.model, b.buckets, b.sample.rows.Data = model, planBuckets(sizes, b.shape), nil
	b.segment.Quantizer, err = b.folder.writeFile("quantizer", model.Write)
	return err
}
