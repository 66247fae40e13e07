package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"example.com/diskann"
	"example.com/diskann/internal/progress"
)

// InputFlags say which rows are read and how they are compared.
type InputFlags struct {
	Metric diskann.Metric `default:"l2" help:"l2, ip (inner product) or cosine."`
	Rows   Count          `placeholder:"N" help:"Take only the first N rows, counted across the files."`
	Column string         `placeholder:"NAME" help:"The column of vectors in Parquet files (default: the only one)."`
}

// FileOptions returns what the flags take from the files.
func (f InputFlags) FileOptions() diskann.FileOptions {
	return diskann.FileOptions{Rows: int(f.Rows), Column: f.Column}
}

// Build builds an index, with progress on standard error, and returns a line that sums it up.
func Build(ctx context.Context, dir string, src diskann.Source, opts diskann.BuildOptions) (summary string, err error) {
	display := progress.New(os.Stderr)
	opts.Progress = func(p diskann.Progress) { display.Update(p.Phase, p.Done, p.Total) }
	start := time.Now()
	err = diskann.Build(ctx, dir, src, opts)
	display.Close(err == nil)
	if err != nil {
		return "", err
	}
	shape := src.Shape()
	return fmt.Sprintf("%s rows of %d %v (%v) in %.1f s",
		humanize.Comma(int64(shape.Rows)), shape.Dim, shape.Element, opts.Metric, time.Since(start).Seconds()), nil
}
