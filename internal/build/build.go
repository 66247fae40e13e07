// Package build turns a stream of rows into an index folder, in bounded memory.
//
// No phase holds all the rows. They are sampled, then dealt into scratch files by
// list, then laid out one scratch file at a time, and then swept once more, in
// slot order, for their edges and for the truth that calibration needs. Each phase
// saves checkpoints, from which the same build goes on after any interruption.
package build

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann/internal/stream"
	"example.com/diskann/ivf"
	"example.com/diskann/ondisk"
	"example.com/diskann/vector"
)

// Options are the checked options of the root package. Zero sizes take defaults.
type Options struct {
	Metric           vector.Metric
	MultiIndex       bool
	CodeBytes, Lists int
	Edges            int
	Memory           int64
	ScratchDir       string
	Overwrite        bool
	Seed             uint64
	Progress         func(phase string, done, total int)
	Logger           *slog.Logger

	FS vfs.FS
	// CheckpointEvery is about the most work that an interruption loses.
	CheckpointEvery time.Duration
}

type builder struct {
	Options
	plan   *Plan
	src    vector.Source
	shape  vector.Shape
	folder *folder
	heap   *heapLimit

	sample  *sample
	state   state
	savedAt time.Time
}

// Run builds the index of src in dir. If it fails, any index in dir still stands.
func Run(ctx context.Context, dir string, src vector.Source, opts Options) error {
	plan, err := NewPlan(dir, src.Shape(), opts)
	if err != nil {
		return err
	}
	return plan.run(ctx, dir, src, opts)
}

func (p *Plan) run(ctx context.Context, dir string, src vector.Source, opts Options) (err error) {
	b := &builder{Options: opts, plan: p, src: src, shape: src.Shape()}
	if b.folder, err = claim(opts.FS, dir, opts.Overwrite); err != nil {
		return err
	}
	b.heap = limitHeap(b.plan.Memory)
	defer func() {
		b.heap.release()
		// A checkpoint is of no use if the input is at fault or the build's own files are.
		if b.savedAt.IsZero() || errors.Is(err, stream.ErrInvalid) || errors.Is(err, ondisk.ErrCorrupt) {
			b.folder.discard(b.state.Build, b.state.Recipe.ScratchDir)
		}
		err = cmp.Or(err, b.folder.release())
	}()

	if err := b.drawSample(ctx); err != nil {
		return err
	}
	b.resume()
	phases := []func(context.Context) error{b.train, b.partition, b.layOut, b.finish}
	for b.shape.Rows > 0 && b.state.Phase < len(phases) {
		if b.state.Phase > 0 {
			b.sample.rows.Data = nil
			debug.FreeOSMemory()
		}
		if err := phases[b.state.Phase](ctx); err != nil {
			return err
		}
		if b.state.Phase++; b.state.Phase < len(phases) {
			if err := b.save(); err != nil {
				return err
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return b.folder.publish(b.state.Build, b.manifest())
}

func (b *builder) manifest() *ondisk.Manifest {
	m := &ondisk.Manifest{Metric: b.Metric, Dim: b.shape.Dim, Element: b.shape.Element}
	if b.shape.Rows > 0 {
		m.Segments = []ondisk.SegmentInfo{b.state.Segment}
	}
	return m
}

// report says that a phase has started, perhaps partly done, and returns a function
// that any goroutine may call to report more of it done.
func (b *builder) report(phase string, done, total int) (advance func(count int)) {
	var mu sync.Mutex
	advance = func(count int) {
		mu.Lock()
		defer mu.Unlock()
		if done += count; b.Progress != nil {
			b.Progress(phase, done, total)
		}
	}
	advance(0)
	return advance
}

func (b *builder) train(ctx context.Context) error {
	opts := ivf.TrainOptions{
		Metric:     b.Metric,
		Lists:      max(1, int(float64(b.plan.Lists)*b.sample.distinct)),
		CodeBytes:  b.plan.CodeBytes,
		MultiIndex: b.MultiIndex,
		CodeRows:   b.plan.codeRows,
		Seed:       b.Seed,
		Largest:    b.sample.largest,
	}
	advance := b.report("train", 0, opts.Steps())
	opts.Step = func() { advance(1) }
	quantizer, sampled, err := ivf.Train(ctx, b.sample.rows, opts)
	if err != nil {
		return err
	}
	b.state.Buckets, b.state.Sizes = planBuckets(sampled, b.plan.buckets), make([]uint32, len(sampled))
	b.state.Segment = ondisk.SegmentInfo{
		Rows: b.shape.Rows, Edges: b.plan.Edges, Salt: uint32(b.state.Build), Codes: b.name("codes"), Blocks: b.name("blocks"),
	}
	b.state.Segment.Quantizer, err = b.folder.writeFile(b.name("quantizer"), quantizer.Write)
	return err
}

// name returns the name of one of this build's files.
func (b *builder) name(kind string) string { return ondisk.FileName(b.state.Build, kind) }

// withModel calls use with the trained quantiser, read back from its file.
func (b *builder) withModel(use func(*ivf.Model) error) error {
	segment, err := ondisk.LoadQuantizer(b.FS, b.folder.dir, b.manifest(), &b.state.Segment)
	return b.withSegment(segment, err, func() error { return use(ivf.NewModel(segment)) })
}

// withSegment calls use, if a segment loaded, with its memory taken from the heap's allowance.
func (b *builder) withSegment(segment *ondisk.Segment, err error, use func() error) error {
	if err != nil {
		return err
	}
	b.heap.setAside(segment.RAMBytes())
	defer b.heap.setAside(0)
	return cmp.Or(use(), segment.Close())
}
