// Command diskann-build builds an index from files of vectors.
package main

import (
	"context"
	"errors"
	"fmt"

	"example.com/diskann"
	"example.com/diskann/internal/cli"
	"example.com/diskann/internal/vecfile"
)

type command struct {
	Files []string `arg:"" name:"file" help:"Vectors: .fbin, .f16bin, .u8bin, .i8bin, .fvecs, .bvecs or .npy, optionally gzipped, or .parquet. Ids count rows across the files."`
	Out   string   `required:"" placeholder:"DIR" help:"The index's folder."`
	cli.InputFlags
	CodeBytes cli.Count  `placeholder:"N" help:"RAM per row; more means fewer reads (default: by dimension)."`
	Lists     cli.Count  `placeholder:"N" help:"Number of k-means lists (default: by row count)."`
	Edges     *cli.Count `placeholder:"N" help:"Edges per row into other lists; 0 for none (default: automatic)."`
	Overwrite bool       `help:"Build in a folder that is not empty. An index there is replaced; other files are kept."`
	Seed      uint64     `placeholder:"N" help:"Seed for sampling and training."`
	cli.ThreadFlags
	cli.ProfileFlags
}

func main() {
	cli.Main("diskann-build", "Build an SSD-resident index from files of vectors.", &command{})
}

func (c *command) Run(ctx context.Context) error {
	src, err := vecfile.Open(c.Files, c.FileOptions())
	if err != nil {
		return err
	}
	var summary string
	err = c.Profile(func() (err error) {
		summary, err = cli.Build(ctx, c.Out, src, c.options())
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

func (c *command) options() diskann.BuildOptions {
	opts := diskann.BuildOptions{
		Metric: c.Metric, CodeBytes: int(c.CodeBytes), Lists: int(c.Lists), Overwrite: c.Overwrite, Seed: c.Seed,
	}
	if c.Edges != nil {
		if opts.Edges = int(*c.Edges); opts.Edges == 0 {
			opts.Edges = diskann.NoEdges
		}
	}
	return opts
}
