package main

import (
	"context"
	"fmt"

	"example.com/diskann"
	"example.com/diskann/internal/cli"
	"example.com/diskann/internal/vecfile"
)

type truthCommand struct {
	Files []string `arg:"" name:"file" help:"The vectors, as given to diskann-build."`
	queryFlags
	K   cli.K  `short:"k" default:"100" help:"Neighbours per query."`
	Out string `required:"" placeholder:"FILE" help:"Where to write them, in big-ann-benchmarks format or as .ivecs."`
	cli.InputFlags
	cli.ThreadFlags
}

func (c *truthCommand) Run(ctx context.Context) error {
	src, err := vecfile.Open(c.Files, c.FileOptions())
	if err != nil {
		return err
	}
	queries, err := c.readQueries(src.Shape().Dim, c.Files[0])
	if err != nil {
		return err
	}
	if err := vecfile.CheckWritable(c.Out); err != nil {
		return err
	}
	truth, err := exactNeighbors(ctx, src, queries, int(c.K), c.Metric)
	if err != nil {
		return err
	}
	if err := vecfile.WriteNeighbors(c.Out, truth); err != nil {
		return err
	}
	fmt.Printf("wrote %s: %d neighbours of %d queries among %d rows\n", c.Out, truth.K, len(queries), src.Shape().Rows)
	return nil
}

func exactNeighbors(ctx context.Context, src diskann.Source, queries [][]float32, k int, metric diskann.Metric) (vecfile.Neighbors, error) {
	truth := vecfile.NewNeighbors(len(queries), min(k, src.Shape().Rows))
	answers, err := diskann.Exact(ctx, src, queries, k, metric)
	for query := 0; err == nil && query < len(answers); query++ {
		err = setNeighbors(truth, query, answers[query])
	}
	return truth, err
}
