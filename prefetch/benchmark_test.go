package prefetch

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var (
	benchFile    = flag.String("file", "", "file that BenchmarkQuery reads; by default it writes one of 64 MiB")
	benchCompute = flag.Duration("compute", 0, "CPU time that BenchmarkQuery spends before each burst of reads")
)

const benchBursts, benchBurstReads = 4, 5

// BenchmarkQuery runs imitation queries of 20 random reads in four bursts:
//
//	go test ./prefetch -run - -bench Query/io_uring -file PAGES -compute 30us
//
// cpu-ns/read is the process's user and system time, spinning included, less -compute.
func BenchmarkQuery(b *testing.B) {
	path := *benchFile
	if path == "" {
		path = writePattern(b, 0, 64<<20)
	}
	for _, backend := range backends {
		for _, inFlight := range []int{1, 2, 4, 16, 64, 256} {
			b.Run(fmt.Sprintf("%s/queries=%d", backend.name, inFlight), func(b *testing.B) {
				f := newFixture(b, backend.name)
				benchmarkQueries(b, f.queues(inFlight, 64), f.file(path))
			})
		}
	}
}

func benchmarkQueries(b *testing.B, queues []*Queue, file *File) {
	var (
		latencies = make([]time.Duration, b.N)
		taken     atomic.Int64
		running   sync.WaitGroup
	)
	b.ReportAllocs()
	b.ResetTimer()
	cpuBefore := cpuTime(b)
	for _, q := range queues {
		running.Go(func() {
			for i := taken.Add(1) - 1; i < int64(b.N); i = taken.Add(1) - 1 {
				start := time.Now()
				if err := imitateQuery(q, file); err != nil {
					b.Error(err)
					return
				}
				latencies[i] = time.Since(start)
			}
		})
	}
	running.Wait()
	b.StopTimer()

	reads := float64(b.N * benchBursts * benchBurstReads)
	cpu := cpuTime(b) - cpuBefore - time.Duration(b.N*benchBursts)**benchCompute
	slices.Sort(latencies)
	b.ReportMetric(reads/b.Elapsed().Seconds(), "reads/s")
	b.ReportMetric(float64(cpu)/reads, "cpu-ns/read")
	b.ReportMetric(float64(latencies[b.N/2].Microseconds()), "p50-µs")
	b.ReportMetric(float64(latencies[b.N*99/100].Microseconds()), "p99-µs")
}

func imitateQuery(q *Queue, file *File) error {
	for burst := range benchBursts {
		for start := time.Now(); time.Since(start) < *benchCompute; {
			continue
		}
		for i := range benchBurstReads {
			q.Add(file, rand.Int64N(file.Size()/PageSize)*PageSize, bufferPage(q, burst*benchBurstReads+i), 0)
		}
		if err := q.Submit(); err != nil {
			return err
		}
	}
	for q.Pending() > 0 {
		completions, err := q.Reap(true)
		if err != nil {
			return err
		}
		for _, c := range completions {
			if c.Err != nil {
				return c.Err
			}
		}
	}
	return nil
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkCache(b *testing.B) {
	const held = 1024
	c, block := newTestCache(b, 16<<20, PageSize), make([]byte, PageSize)
	for key := range uint64(held) {
		c.Put(key, block)
	}
	b.Run("hit", func(b *testing.B) {
		for key := uint64(0); b.Loop(); key++ {
			c.Get(key%held, block)
		}
	})
	b.Run("miss", func(b *testing.B) {
		for key := uint64(held); b.Loop(); key++ {
			c.Get(key, block)
		}
	})
	b.Run("put", func(b *testing.B) {
		for key := uint64(held); b.Loop(); key++ {
			c.Put(key, block)
		}
	})
}
