package prefetch

import (
	"runtime"
	"time"
)

const (
	// spinLimit is how long a queue polls before it parks: a few SSD reads.
	spinLimit = 300 * time.Microsecond
	// retryPause spaces out attempts while the kernel has no room for a read.
	retryPause = time.Millisecond
)

// wait returns when it is worth submitting and collecting again.
func (q *Queue) wait() error {
	if q.inFlight == 0 {
		if q.backlog[0].retries > 1 {
			time.Sleep(retryPause)
		}
		return nil
	}
	if q.engine.spinnable() && q.spin() {
		return nil
	}
	return q.engine.park()
}

// spin polls for a finished read, which saves the latency of waking a thread,
// for as long as no other query needs the processor.
func (q *Queue) spin() (ready bool) {
	if q.reader.spareProcessors() == 0 {
		// Queries that have yet to run are not counted as busy, and would never
		// start if every processor spun. Yielding while one is idle would only
		// wake a thread for nothing.
		runtime.Gosched()
	}
	for start := time.Now(); !q.engine.ready(); {
		if q.reader.spareProcessors() < 0 || time.Since(start) > spinLimit {
			return false
		}
	}
	return true
}

// spareProcessors is negative when busy queues outnumber processors.
func (r *Reader) spareProcessors() int32 {
	return r.processors.Load() - r.busyQueues.Load()
}

func (q *Queue) setBusy(busy bool) {
	switch {
	case busy && !q.busy:
		q.reader.busyQueues.Add(1)
	case !busy && q.busy:
		q.reader.busyQueues.Add(-1)
	}
	q.busy = busy
}
