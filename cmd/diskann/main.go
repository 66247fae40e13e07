// Command diskann searches, describes and checks indexes, computes ground truth, and runs a demo.
package main

import (
	"example.com/diskann/internal/cli"
)

type commands struct {
	Demo   demoCommand   `cmd:"" help:"Build a temporary index, search it, and print recall, speed and RAM."`
	Search searchCommand `cmd:"" help:"Search an index with a file of queries."`
	Info   infoCommand   `cmd:"" help:"Describe an index."`
	Verify verifyCommand `cmd:"" help:"Check every byte of an index."`
	Truth  truthCommand  `cmd:"" help:"Find exact neighbours by scanning files of vectors."`
}

func main() {
	cli.Main("diskann", "Search SSD-resident vector indexes. diskann-build builds them and diskann-serve serves them.", &commands{})
}
