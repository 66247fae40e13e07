package main

import (
	"fmt"

	"example.com/diskann/internal/cli"
	"example.com/diskann/internal/vecfile"
)

type queryFlags struct {
	Queries     string    `required:"" placeholder:"FILE" help:"The queries, in any format that diskann-build reads."`
	Limit       cli.Count `placeholder:"N" help:"Take only the first N queries."`
	QueryColumn string    `placeholder:"NAME" help:"The column of queries in a Parquet file (default: the only one)."`
}

// readQueries reads queries for target, which has dim dimensions.
func (f queryFlags) readQueries(dim int, target string) ([][]float32, error) {
	queries, err := vecfile.ReadQueries(f.Queries, vecfile.Options{Rows: int(f.Limit), Column: f.QueryColumn})
	if len(queries) > 0 && len(queries[0]) != dim {
		return nil, fmt.Errorf("%s: has %d dimensions, but %s has %d", f.Queries, len(queries[0]), target, dim)
	}
	return queries, err
}
