package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"

	"example.com/diskann/bench/internal/report"
	"example.com/diskann/bench/internal/system"
)

type saturateCommand struct {
	Set       string  `arg:"" help:"${set}"`
	Recall    float64 `default:"0.95" help:"Target for recall@10."`
	Reads     float64 `default:"21" help:"Reads that a query is allowed."`
	FioEngine string  `default:"io_uring" help:"fio's I/O engine."`
	FioDepth  int     `default:"64" help:"Reads that fio keeps in flight on each core."`
	Rebuild   bool    `help:"Build the index again."`

	Timing timingFlags `embed:""`
	Engine engineFlags `embed:""`
}

// Validate is called by kong.
func (c saturateCommand) Validate() error {
	if c.Reads <= 0 {
		return errors.New("--reads must be positive")
	}
	return errors.Join(checkRecalls(c.Recall), c.Timing.Validate())
}

func (c saturateCommand) Run(ctx context.Context, w *workspace) (err error) {
	set, err := w.sets().Get(ctx, c.Set)
	if err != nil {
		return err
	}
	engine, err := c.Engine.engine(ctx, w, set, system.Ours)
	if err != nil {
		return err
	}
	prepared, err := prepare(ctx, w, engine, preparation{
		set: set, targets: []float64{c.Recall}, queries: min(c.Timing.RecallQueries, set.QueryCount), rebuild: c.Rebuild,
	})
	if err != nil {
		return err
	}
	if prepared.Results[0] == nil {
		return fmt.Errorf("the index does not reach recall %v", c.Recall)
	}
	point := prepared.Results[0].Best.Throughput
	blocks, err := largestFile(engine.Index())
	if err != nil {
		return err
	}
	searcher, err := engine.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, searcher.Close()) }()

	fmt.Printf("%s at recall@10 %.4f (%s). %s.\n\n",
		set.Name, point.Recall.WithTies, point.Setting.Describe(prepared.Traits.Effort), report.Hardware(w.Cores))
	fmt.Println("| Round | fio reads/s | Queries/s | Reads a query |\n|---|---|---|---|")
	var measured, allowed []float64
	for round := range c.Timing.Rounds {
		reads, err := c.readsPerSecond(ctx, blocks, w.Cores)
		if err != nil {
			return err
		}
		sample, err := searcher.Search(ctx, point.Setting, point.Queries(c.Timing.RunTime, set.QueryCount), w.found())
		if err != nil {
			return err
		}
		fmt.Printf("| %d | %.0f | %.0f | %.1f |\n", round+1, reads, sample.QPS, sample.ReadsPerQuery)
		measured, allowed = append(measured, sample.QPS), append(allowed, reads/c.Reads)
	}
	fmt.Printf("\nQueries/s ÷ (fio reads/s ÷ %v): %s\n", c.Reads, report.RatioOf(measured, allowed))
	return nil
}

// readsPerSecond measures direct 4 KiB random reads.
func (c saturateCommand) readsPerSecond(ctx context.Context, path string, cores int) (float64, error) {
	var reply struct {
		Jobs []struct{ Read struct{ IOPS float64 } }
	}
	cmd := exec.CommandContext(ctx, "fio", system.Arguments(
		"--readonly", "--output-format", "json", "--name", "blocks",
		"--filename", strings.ReplaceAll(path, ":", `\:`), // fio splits names at colons
		"--rw", "randread", "--bs", "4k", "--direct=1", "--ioengine", c.FioEngine, "--iodepth", c.FioDepth,
		"--numjobs", cores, "--time_based", "--runtime", fmt.Sprintf("%dms", c.Timing.RunTime.Milliseconds()))...)
	err := system.Run(cmd, &reply)
	total := 0.0
	for _, job := range reply.Jobs {
		total += job.Read.IOPS
	}
	return total, err
}

func largestFile(folder string) (largest string, err error) {
	var size int64
	err = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Size() > size {
			largest, size = path, info.Size()
		}
		return err
	})
	return largest, err
}
