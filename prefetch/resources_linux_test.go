package prefetch

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestStructuresMatchTheKernel(t *testing.T) {
	for name, size := range map[string][2]uintptr{
		"io_uring_params": {unsafe.Sizeof(uringParams{}), 120},
		"io_uring_sqe":    {unsafe.Sizeof(uringSubmission{}), 64},
		"io_uring_cqe":    {unsafe.Sizeof(uringCompletion{}), 16},
		"iocb":            {unsafe.Sizeof(aioRequest{}), 64},
		"io_event":        {unsafe.Sizeof(aioEvent{}), 32},
		"aio_ring":        {unsafe.Sizeof(aioRing{}), 32},
	} {
		if size[0] != size[1] {
			t.Errorf("%s has %d bytes, want %d", name, size[0], size[1])
		}
	}
}

// kernelResources counts the process's descriptors and mapped rings.
func kernelResources(t *testing.T) (descriptors, rings int) {
	t.Helper()
	entries, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	mappings, err := os.ReadFile("/proc/self/maps")
	must(t, err)
	return len(entries), strings.Count(string(mappings), "[io_uring]") + strings.Count(string(mappings), "[aio]")
}

func TestCloseLeaksNothing(t *testing.T) {
	for _, b := range backends {
		t.Run(b.name, func(t *testing.T) {
			file := newFixture(t, "pread").patternFile()
			descriptors, rings := kernelResources(t)
			goroutines := runtime.NumGoroutine()

			f := newFixture(t, b.name)
			queues := f.queues(16, testDepth)
			queryAll(t, queues, file, 2)
			must(t, queues[0].Close())
			must(t, f.Close())

			if d, r := kernelResources(t); d != descriptors || r != rings || f.pinnedBytes.Load() != 0 {
				t.Errorf("leaked %d descriptors, %d rings, %d pinned bytes", d-descriptors, r-rings, f.pinnedBytes.Load())
			}
			// A goroutine that has been waited for may not have exited yet.
			for tries := 0; runtime.NumGoroutine() > goroutines; tries++ {
				if tries == 10_000 {
					t.Fatalf("leaked %d goroutines", runtime.NumGoroutine()-goroutines)
				}
				time.Sleep(time.Millisecond)
			}
		})
	}
}

// A pipe gives a read that finishes only when the test says so.
func TestParkedRingIsSignalled(t *testing.T) {
	f := newFixture(t, "io_uring")
	var pipe [2]int
	must(t, unix.Pipe2(pipe[:], unix.O_CLOEXEC))
	defer func() { must(t, unix.Close(pipe[0])); must(t, unix.Close(pipe[1])) }()

	q := f.queue()
	ring := q.engine.(*uringEngine)
	must(t, ring.doorbell.file.SetReadDeadline(time.Time{})) // only a signal can wake it
	q.Add(&File{fd: pipe[0]}, 0, bufferPage(q, 0), 7)
	if completions, err := q.Reap(false); len(completions) != 0 || err != nil {
		t.Fatalf("Reap(false) = %v, %v before there was data", completions, err)
	}
	written := make(chan error, 1)
	go func() {
		for ring.cqFlags.Load() == uringCQEventfdDisabled {
			runtime.Gosched()
		}
		_, err := unix.Write(pipe[1], pattern(0, PageSize))
		written <- err
	}()
	must(t, reapAll(t, q)[7])
	must(t, <-written)
	if !holdsPattern(bufferPage(q, 0), 0) {
		t.Error("wrong bytes")
	}
}
