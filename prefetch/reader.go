package prefetch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Options configures a Reader. The zero value works.
type Options struct {
	// Backend is "io_uring", "aio" or "pread"; NewReader fails if the host
	// refuses it. Empty means the first of those that the host allows.
	Backend string
	// Logger gets one line for each kind of fallback. Nil means slog.Default().
	Logger *slog.Logger
}

// Reader opens files and makes queues. It is safe for concurrent use.
type Reader struct {
	backends []backend // the one in use, then its fallbacks
	logger   *slog.Logger
	pool     preadPool

	logBuffered, logExhausted sync.Once

	processors  atomic.Int32 // GOMAXPROCS when the last queue was made
	busyQueues  atomic.Int32 // queues with submitted reads not yet reaped
	pinnedBytes atomic.Int64 // buffers registered with io_uring

	mu     sync.Mutex
	queues map[*Queue]struct{} // nil once closed
}

// NewReader chooses a backend, and logs one line if it is not the system's best.
func NewReader(opts Options) (*Reader, error) {
	r := &Reader{logger: cmp.Or(opts.Logger, slog.Default()), queues: map[*Queue]struct{}{}}
	candidates := backends
	if opts.Backend != "" {
		i := backendIndex(opts.Backend)
		if i < 0 {
			return nil, fmt.Errorf("no I/O backend %q on %s: choose from %s", opts.Backend, runtime.GOOS, strings.Join(Backends(), ", "))
		}
		candidates = backends[i : i+1]
	}
	// The trial queue lives until Close, since destroying an AIO context is slow.
	trial, refusal := r.firstQueue(candidates, 1, nil)
	if trial == nil {
		return nil, refusal
	}
	r.queues[trial] = struct{}{}
	r.backends = backends[backendIndex(trial.backend):]
	if refusal != nil {
		r.logger.Warn("falling back to another I/O backend", "backend", trial.backend, "cause", refusal)
	}
	return r, nil
}

func backendIndex(name string) int {
	return slices.IndexFunc(backends, func(b backend) bool { return b.name == name })
}

// Backends names this system's backends, best first. The host may refuse some.
func Backends() (names []string) {
	for _, b := range backends {
		names = append(names, b.name)
	}
	return names
}

// Backend returns "io_uring", "aio" or "pread".
func (r *Reader) Backend() string { return r.backends[0].name }

// maxDepth is the most entries that an io_uring ring can have.
const maxDepth = 32768

// NewQueue returns a queue for up to depth pending reads, with a buffer of
// bufferBytes. If the Reader's backend has run out of descriptors, locked memory
// or AIO contexts, the queue uses the next backend.
func (r *Reader) NewQueue(depth, bufferBytes int) (*Queue, error) {
	if depth < 1 || depth > maxDepth || bufferBytes < PageSize {
		return nil, fmt.Errorf("a queue needs a depth of 1 to %d and a buffer of at least %d bytes, not %d and %d",
			maxDepth, PageSize, depth, bufferBytes)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queues == nil {
		return nil, fs.ErrClosed
	}
	buffer, err := mapMemory(bufferBytes)
	if err != nil {
		return nil, err
	}
	q, refusal := r.firstQueue(r.backends, depth, buffer)
	if q == nil {
		return nil, errors.Join(refusal, unmapMemory(buffer))
	}
	if refusal != nil {
		r.logExhausted.Do(func() {
			r.logger.Warn("some queries will use another I/O backend", "backend", q.backend, "cause", refusal)
		})
	}
	r.queues[q] = struct{}{}
	r.processors.Store(int32(runtime.GOMAXPROCS(0)))
	return q, nil
}

// firstQueue returns a queue on the first candidate that works, if any, and
// the reasons why those before it did not.
func (r *Reader) firstQueue(candidates []backend, depth int, buffer []byte) (q *Queue, refusal error) {
	for _, b := range candidates {
		e, err := b.newEngine(r, depth, buffer)
		if err == nil {
			return newQueue(r, b.name, e, depth, buffer), refusal
		}
		if refusal == nil {
			refusal = fmt.Errorf("%s refused: %w", b.name, err)
		} else {
			refusal = fmt.Errorf("%w; %s refused: %w", refusal, b.name, err)
		}
	}
	return nil, refusal
}

// forget reports whether q was still open, in which case the caller frees it.
func (r *Reader) forget(q *Queue) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, open := r.queues[q]
	delete(r.queues, q)
	return open
}

// Close closes the Reader's queues, none of which may be in use, but not its
// files. Closing twice does nothing.
func (r *Reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	queues := slices.Collect(maps.Keys(r.queues))
	r.queues = nil

	// Each io_destroy sleeps for tens of milliseconds, so overlap them.
	errs := make([]error, len(queues))
	var freeing sync.WaitGroup
	for i, q := range queues {
		freeing.Go(func() { errs[i] = q.free() })
	}
	freeing.Wait()
	r.pool.close()
	return errors.Join(errs...)
}
