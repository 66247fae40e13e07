package prefetch

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"testing"
)

func TestConcurrentQueuesReadTheRightBytes(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		file := f.patternFile()
		for _, count := range []int{1, 2, 48} { // the first spins, the last parks
			queryAll(t, f.queues(count, testDepth), file, 20)
		}
		if busy := f.busyQueues.Load(); busy != 0 {
			t.Errorf("%d queues still count as busy", busy)
		}
	})
}

func TestDirectAndBufferedFilesShareAQueue(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		direct, q := f.patternFile(), f.queue()
		plain, err := os.Open(direct.Name())
		must(t, err)
		defer func() { must(t, plain.Close()) }()
		files := []*File{direct, direct, {file: plain, fd: int(plain.Fd())}}
		for i := range testDepth {
			q.Add(files[i%len(files)], int64(i)*PageSize, bufferPage(q, i), uint32(i))
		}
		checkFilled(t, q)
	})
}

func TestLongReadAcrossFourGiB(t *testing.T) {
	const start, size = 1<<32 - 2*PageSize, 8 * PageSize
	forEachBackend(t, func(t *testing.T, f *fixture) {
		file, q := f.file(writePattern(t, start, size)), f.queue()
		if file.Size() != start+size {
			t.Errorf("Size() = %d, want %d", file.Size(), start+size)
		}
		q.Add(file, start, q.Buffer()[:size/2], 0)
		q.Add(file, start+size/2, q.Buffer()[size/2:size], 1)
		for _, err := range reapAll(t, q) {
			must(t, err)
		}
		if !bytes.Equal(q.Buffer()[:size], pattern(start, size)) {
			t.Error("wrong bytes")
		}
	})
}

func TestFailedReadsLeaveOthersAlone(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		even, ragged := f.file(writePattern(t, 0, PageSize)), f.file(writePattern(t, 0, PageSize+100))
		empty := f.file(writePattern(t, 0, 0))
		closed, err := f.Open(even.Name())
		must(t, err)
		must(t, closed.Close())
		cases := []struct {
			name        string
			file        *File
			page, pages int
			want        error
		}{
			{"whole page", even, 0, 1, nil},
			{"ends between pages", even, 0, 2, io.ErrUnexpectedEOF},
			{"ends within a page", ragged, 1, 1, io.ErrUnexpectedEOF},
			{"past the end", even, 9, 1, io.ErrUnexpectedEOF},
			{"empty file", empty, 0, 1, io.ErrUnexpectedEOF},
			{"closed file", closed, 0, 1, syscall.EBADF},
			{"negative offset", even, -1, 1, syscall.EINVAL},
			{"after the failures", ragged, 0, 1, nil},
		}
		q := f.queue()
		for i, c := range cases {
			q.Add(c.file, int64(c.page)*PageSize, q.Buffer()[2*i*PageSize:][:c.pages*PageSize], uint32(i))
		}
		must(t, q.Submit())
		results := reapAll(t, q)
		for i, c := range cases {
			if got, finished := results[uint32(i)]; !finished || !errors.Is(got, c.want) {
				t.Errorf("%s: finished %v with %v, want %v", c.name, finished, got, c.want)
			}
		}
	})
}

func TestReapWithNothingPending(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		if completions, err := f.queue().Reap(true); len(completions) != 0 || err != nil {
			t.Errorf("Reap(true) = %v, %v", completions, err)
		}
	})
}

func TestAddToAFullQueuePanics(t *testing.T) {
	f := newFixture(t, "")
	file, q := f.patternFile(), f.queue()
	fill(q, file)
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	q.Add(file, 0, bufferPage(q, 0), 0)
}

func TestDrainLeavesTheBufferFree(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		file, q := f.patternFile(), f.queue()
		fill(q, file)
		must(t, q.Drain())
		if q.Pending() != 0 || !bytes.Equal(q.Buffer(), make([]byte, len(q.Buffer()))) {
			t.Fatal("reads that were never submitted were not dropped")
		}
		fill(q, file)
		must(t, q.Submit())
		must(t, q.Drain())
		if q.Pending() != 0 || !holdsPattern(q.Buffer(), 0) {
			t.Fatal("Drain returned before the reads finished")
		}
		must(t, query(q, file))
	})
}

func TestReadsOutliveTheThreadThatSubmittedThem(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		file, q := f.patternFile(), f.queue()
		for range 20 {
			clear(q.Buffer())
			submitted := make(chan error)
			go func() {
				runtime.LockOSThread() // the thread exits with this goroutine
				fill(q, file)
				submitted <- q.Submit()
			}()
			must(t, <-submitted)
			checkFilled(t, q)
		}
	})
}

func TestCloseWithReadsInFlight(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		file, queues := f.patternFile(), f.queues(4, testDepth)
		for _, q := range queues {
			fill(q, file)
			must(t, q.Submit())
		}
		must(t, queues[0].Close())
		must(t, f.Close())
		for _, q := range queues {
			must(t, q.Close())
			if _, err := q.Reap(true); !errors.Is(err, fs.ErrClosed) || q.Pending() != 0 {
				t.Errorf("closed queue: Reap gives %v with %d pending", err, q.Pending())
			}
		}
		if _, err := f.NewQueue(1, PageSize); !errors.Is(err, fs.ErrClosed) {
			t.Errorf("NewQueue after Close: %v", err)
		}
	})
}

func TestReadingDoesNotAllocate(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		file, q := f.patternFile(), f.queue()
		for mode, processors := range map[string]int32{"spinning": 8, "parking": 0} {
			f.processors.Store(processors)
			if allocations := testing.AllocsPerRun(100, func() { must(t, query(q, file)) }); allocations != 0 {
				t.Errorf("%s: %v allocations a query", mode, allocations)
			}
		}
	})
}

func TestWaitingTakesNoThread(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	forEachBackend(t, func(t *testing.T, f *fixture) {
		file, queues := f.patternFile(), f.queues(128, testDepth)
		allowed := 8 // the runtime's own
		if f.Backend() == "pread" || !file.Direct() {
			allowed += preadWorkers
		}
		threads := pprof.Lookup("threadcreate")
		before := threads.Count()
		queryAll(t, queues, file, 4)
		if added := threads.Count() - before; added > allowed {
			t.Errorf("%d queues took %d more threads, want at most %d", len(queues), added, allowed)
		}
	})
}
