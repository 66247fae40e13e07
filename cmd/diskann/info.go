package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"example.com/diskann"
	"example.com/diskann/internal/cli"
)

type infoCommand struct {
	Dir  string `arg:"" help:"The index's folder."`
	JSON bool   `name:"json" help:"Print one JSON object."`
}

func (c *infoCommand) Run() error {
	index, err := cli.OpenFlags{}.Open(c.Dir)
	if err != nil {
		return err
	}
	defer index.Close()
	info := index.Info()
	if c.JSON {
		return cli.PrintJSON(info)
	}
	cli.PrintField("rows", "%s", humanize.Comma(int64(info.Rows)))
	cli.PrintField("dimensions", "%d %v", info.Dim, info.Element)
	cli.PrintField("metric", "%v", info.Metric)
	cli.PrintField("lists", "%d (%v)", info.Lists, info.Coarse)
	cli.PrintField("code", "%d bytes a row", info.CodeBytes)
	cli.PrintField("edges", "%d a row", info.Edges)
	cli.PrintField("RAM", "%v", cli.Size(info.RAMBytes))
	cli.PrintField("disk", "%v", cli.Size(info.DiskBytes))
	cli.PrintField("format", "%v", info.Format)
	printEngine(info)
	return nil
}

func printEngine(info diskann.Info) {
	path := "through the page cache"
	if info.Direct {
		path = "direct"
	}
	cli.PrintField("engine", "%s (%s), %s kernels", info.IO, path, info.SIMD)
}

type verifyCommand struct {
	Dir string `arg:"" help:"The index's folder."`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	if err := diskann.Verify(ctx, c.Dir); err != nil {
		return err
	}
	fmt.Printf("%s: ok\n", c.Dir)
	return nil
}
