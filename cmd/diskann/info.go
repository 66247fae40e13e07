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
		return printJSON(info)
	}
	printField("rows", "%s", humanize.Comma(int64(info.Rows)))
	printField("dimensions", "%d %v", info.Dim, info.Element)
	printField("metric", "%v", info.Metric)
	printField("lists", "%d", info.Lists)
	printField("code", "%d bytes a row", info.CodeBytes)
	printField("edges", "%d a row", info.Edges)
	printField("RAM", "%v", cli.Size(info.RAMBytes))
	printField("disk", "%v", cli.Size(info.DiskBytes))
	printField("format", "%v", info.Format)
	printEngine(info)
	return nil
}

func printEngine(info diskann.Info) {
	path := "through the page cache"
	if info.Direct {
		path = "direct"
	}
	printField("engine", "%s (%s), %s kernels", info.IO, path, info.SIMD)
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
