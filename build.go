package diskann

import (
	"cmp"
	"context"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann/internal/build"
	"example.com/diskann/ondisk"
)

// NoEdges is the [BuildOptions].Edges of an index without edges.
const NoEdges = -1

const (
	maxCodeBytes = 2048
	maxLists     = 1 << 27
)

// BuildOptions configures [Build]. The zero value works; sizes left at 0 are chosen from the data's shape.
type BuildOptions struct {
	Metric Metric
	// CodeBytes is the size of each row's code in RAM. Longer codes mean fewer reads.
	CodeBytes int
	// Lists is the most lists that the rows are divided into.
	Lists int
	// Edges is how many edges each row keeps, on disk, to near rows in other lists.
	Edges int
	// Overwrite lets the build replace an index, or stand beside other files, which it leaves alone.
	Overwrite bool
	// Seed picks the samples. One seed and one kind of CPU give one index.
	Seed uint64
	// Progress, if set, is called often, never twice at once.
	Progress func(Progress)
}

// Progress says how far a phase of a build has come.
type Progress struct {
	Phase       string
	Done, Total int
}

// Build indexes the rows of src in the folder dir, using all cores. The index
// appears whole or not at all: until then, and after a failure, any earlier one stands.
func Build(ctx context.Context, dir string, src Source, opts BuildOptions) error {
	err := cmp.Or(
		checkSource(src, opts.Metric),
		checkRange("the code size", opts.CodeBytes, 0, maxCodeBytes),
		checkRange("the number of lists", opts.Lists, 0, maxLists),
		checkRange("the number of edges", opts.Edges, NoEdges, ondisk.MaxEdges),
	)
	if err != nil {
		return err
	}
	checked := build.Options{
		Metric: opts.Metric, CodeBytes: opts.CodeBytes, Lists: opts.Lists, Edges: opts.Edges,
		Overwrite: opts.Overwrite, Seed: opts.Seed, FS: vfs.Default,
	}
	if opts.Progress != nil {
		checked.Progress = func(phase string, done, total int) { opts.Progress(Progress{phase, done, total}) }
	}
	return build.Run(ctx, dir, src, checked)
}

// Verify reads every byte of the index in dir, and returns an [ErrCorrupt] if any is damaged.
func Verify(ctx context.Context, dir string) error { return ondisk.Verify(ctx, vfs.Default, dir) }
