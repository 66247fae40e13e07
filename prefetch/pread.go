package prefetch

import (
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// preadWorkers bounds the threads that one Reader blocks in pread, and so its
// depth at the device.
const preadWorkers = 64

// preadPool runs the blocking reads of all of a Reader's queues, oldest first.
// Its workers start on first use.
type preadPool struct {
	started sync.Once
	workers sync.WaitGroup

	mu          sync.Mutex
	hasWork     sync.Cond
	first, last *preadJob // a list rather than a channel, so that push never waits
	closed      bool
}

type preadJob struct {
	read   *read
	engine *preadEngine
	next   *preadJob
}

func (p *preadPool) push(job *preadJob) {
	p.started.Do(func() {
		p.hasWork.L = &p.mu
		for range preadWorkers {
			p.workers.Go(p.work)
		}
	})
	p.mu.Lock()
	if p.first == nil {
		p.first = job
	} else {
		p.last.next = job
	}
	p.last = job
	p.mu.Unlock()
	p.hasWork.Signal()
}

// pop waits for a job, and returns nil once the pool is closed.
func (p *preadPool) pop() *preadJob {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.first == nil {
		if p.closed {
			return nil
		}
		p.hasWork.Wait()
	}
	job := p.first
	p.first = job.next
	return job
}

func (p *preadPool) work() {
	for job := p.pop(); job != nil; job = p.pop() {
		r := job.read
		n, err := unix.Pread(r.file.fd, r.buf, r.offset)
		if errno, failed := err.(syscall.Errno); failed { //nolint:errorlint // Pread returns bare errnos
			n = -int(errno)
		}
		job.engine.deliver(outcome{index: r.index, result: n})
	}
}

func (p *preadPool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.hasWork.Broadcast()
	p.workers.Wait()
}

// preadEngine hands one queue's reads to the pool.
type preadEngine struct {
	pool     *preadPool
	jobs     []preadJob   // by read index
	outcomes chan outcome // has room for every read
	notify   func()       // if set, a worker calls it after each outcome
}

func newPreadEngine(r *Reader, depth int, _ []byte) (engine, error) {
	return r.pool.newEngine(depth, nil), nil
}

func (p *preadPool) newEngine(depth int, notify func()) *preadEngine {
	return &preadEngine{pool: p, jobs: make([]preadJob, depth), outcomes: make(chan outcome, depth), notify: notify}
}

func (e *preadEngine) start(reads []*read) (int, error) {
	for _, r := range reads {
		e.jobs[r.index] = preadJob{read: r, engine: e}
		e.pool.push(&e.jobs[r.index])
	}
	return len(reads), nil
}

func (e *preadEngine) deliver(o outcome) {
	e.outcomes <- o
	if e.notify != nil {
		e.notify()
	}
}

func (e *preadEngine) ready() bool { return len(e.outcomes) > 0 }

func (e *preadEngine) collect(outcomes []outcome) []outcome {
	for e.ready() {
		outcomes = append(outcomes, <-e.outcomes)
	}
	return outcomes
}

func (e *preadEngine) park() error {
	e.outcomes <- <-e.outcomes // wait for one and leave it for collect
	return nil
}

// spinnable is false because the workers need the processor.
func (e *preadEngine) spinnable() bool { return false }

func (e *preadEngine) close() error { return nil }
