// Command diskann-build builds an index from files of vectors.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"example.com/diskann"
	"example.com/diskann/internal/cli"
	"example.com/diskann/internal/vecfile"
)

type command struct {
	Files []string `arg:"" optional:"" name:"file" help:"Vectors: .fbin, .f16bin, .u8bin, .i8bin, .fvecs, .bvecs or .npy, optionally gzipped, or .parquet. Ids count rows across the files."`
	Out   string   `placeholder:"DIR" help:"The index's folder."`
	cli.InputFlags
	CodeBytes   cli.Count      `placeholder:"N" help:"RAM per row; more means fewer reads (default: by dimension)."`
	Coarse      diskann.Coarse `default:"flat" help:"How rows are divided into lists: flat (k-means) or imi (inverted multi-index)."`
	Lists       cli.Count      `placeholder:"N" help:"Number of lists (default: by row count)."`
	Edges       cli.Count      `placeholder:"N" help:"Edges per row into other lists (default: none)."`
	Seed        uint64         `placeholder:"N" help:"Seed for sampling and training."`
	BuildMemory cli.Size       `placeholder:"SIZE" help:"The most memory that the build may use, such as 8GiB (default: three quarters of the machine's or cgroup's)."`
	Scratch     string         `placeholder:"DIR" help:"Where temporary files go (default: the index's folder)."`
	Overwrite   bool           `help:"Build in a folder that is not empty. An index there is replaced; other files are kept."`
	planFlags
	cli.ThreadFlags
	cli.ProfileFlags
}

func main() {
	cli.Main("diskann-build", "Build an SSD-resident index from files of vectors. If it is interrupted, run it again: it goes on from its last checkpoint.", &command{})
}

// Validate is called by kong.
func (c *command) Validate() error {
	switch {
	case c.Dim != 0 && (!c.DryRun || len(c.Files) > 0 || c.Rows == 0):
		return errors.New("--dim goes with --dry-run and --rows, in place of files")
	case c.Dim == 0 && len(c.Files) == 0:
		return errors.New("name the files to index, or plan without any: --dry-run --rows N --dim D")
	case c.Out == "" && !c.DryRun:
		return errors.New("missing flag --out DIR")
	case c.JSON && !c.DryRun:
		return errors.New("--json goes with --dry-run")
	}
	return nil
}

func (c *command) Run(ctx context.Context) error {
	opts := diskann.BuildOptions{
		Metric: c.Metric, Coarse: c.Coarse, CodeBytes: int(c.CodeBytes), Lists: int(c.Lists), Edges: int(c.Edges), Seed: c.Seed,
		Memory: int64(c.BuildMemory), ScratchDir: c.Scratch, Overwrite: c.Overwrite,
	}
	if len(c.Files) == 0 {
		return c.printPlan(cmp.Or(c.Out, "."), diskann.Shape{Rows: int(c.Rows), Dim: int(c.Dim), Element: c.Element}, opts)
	}
	src, err := vecfile.Open(c.Files, c.FileOptions())
	if err != nil {
		return err
	}
	if c.DryRun {
		return c.printPlan(cmp.Or(c.Out, "."), src.Shape(), opts)
	}
	var summary string
	err = c.Profile(func() (err error) {
		summary, err = cli.Build(ctx, c.Out, src, opts)
		return err
	})
	switch {
	case errors.Is(err, diskann.ErrExists):
		return fmt.Errorf("%w; --overwrite builds there anyway", err)
	case err != nil:
		return err
	}
	fmt.Printf("built %s: %s\n", c.Out, summary)
	return nil
}
