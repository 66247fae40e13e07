package prefetch

import (
	"errors"
	"syscall"
	"testing"
)

// faultyEngine makes a real engine show faults that a kernel gives only rarely.
type faultyEngine struct {
	engine
	refusals  []error         // for the next calls of start
	failures  []syscall.Errno // for the next outcomes
	maxBatch  int
	firstPage bool // stop each read after one page
}

func (e *faultyEngine) start(reads []*read) (int, error) {
	if len(e.refusals) > 0 {
		err := e.refusals[0]
		e.refusals = e.refusals[1:]
		return 0, err
	}
	return e.engine.start(reads[:min(len(reads), e.maxBatch)])
}

func (e *faultyEngine) collect(outcomes []outcome) []outcome {
	outcomes = e.engine.collect(outcomes)
	for i := range outcomes {
		if len(e.failures) > 0 {
			outcomes[i].result, e.failures = -int(e.failures[0]), e.failures[1:]
		} else if e.firstPage {
			outcomes[i].result = min(outcomes[i].result, PageSize)
		}
	}
	return outcomes
}

func TestTransientFaultsAreRetried(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		q := f.queue()
		q.engine = &faultyEngine{
			engine:   q.engine,
			refusals: []error{syscall.EINTR, syscall.EAGAIN, syscall.EBUSY, syscall.ENOMEM},
			failures: []syscall.Errno{syscall.ECANCELED, syscall.EAGAIN, syscall.EINTR, syscall.EFAULT},
			maxBatch: 3,
		}
		fill(q, f.patternFile())
		must(t, q.Submit())
		checkFilled(t, q)
	})
}

func TestPartialReadsContinue(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		q := f.queue()
		q.engine = &faultyEngine{engine: q.engine, maxBatch: 1, firstPage: true}
		q.Add(f.patternFile(), 0, q.Buffer(), 0)
		must(t, reapAll(t, q)[0])
		if !holdsPattern(q.Buffer(), 0) {
			t.Error("wrong bytes")
		}
	})
}

func TestLastingFaultsAreReported(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		file := f.patternFile()
		for errno, attempts := range map[syscall.Errno]int{syscall.EIO: 1, syscall.ECANCELED: maxRetries + 1} {
			q := f.queue()
			faulty := &faultyEngine{engine: q.engine, maxBatch: 1}
			for range attempts {
				faulty.failures = append(faulty.failures, errno)
			}
			q.engine = faulty
			q.Add(file, 0, bufferPage(q, 0), 0)
			if err := reapAll(t, q)[0]; !errors.Is(err, errno) {
				t.Errorf("got %v, want %v", err, errno)
			}
		}
	})
}
