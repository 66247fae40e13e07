package diskann

import (
	"context"
	"runtime"
	"sync"

	"example.com/diskann/ondisk"
	"example.com/diskann/rerank"
)

// DefaultConcurrency returns how many queries in flight keep the cores and the disk busy.
func DefaultConcurrency() int { return 8 * runtime.GOMAXPROCS(0) }

// pool lends out searchers. Each owns a kernel ring and a buffer, so their number
// is bounded, and further queries wait their turn.
type pool struct {
	segment *ondisk.Segment
	store   *rerank.Store
	cores   int
	lent    chan struct{}

	mu   sync.Mutex
	idle []*rerank.Searcher // a stack, so that the warmest goes out first
}

func newPool(segment *ondisk.Segment, store *rerank.Store) *pool {
	return &pool{segment: segment, store: store, cores: runtime.GOMAXPROCS(0), lent: make(chan struct{}, max(32, 2*DefaultConcurrency()))}
}

func (p *pool) get(ctx context.Context) (searcher *rerank.Searcher, err error) {
	select {
	case p.lent <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		searcher, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	if searcher == nil {
		if searcher, err = rerank.NewSearcher(p.segment, p.store); err != nil {
			<-p.lent
		}
	}
	return searcher, err
}

func (p *pool) put(searcher *rerank.Searcher) {
	p.mu.Lock()
	p.idle = append(p.idle, searcher)
	p.mu.Unlock()
	<-p.lent
}

// coresToSpare reports whether every query in flight has a core to itself.
func (p *pool) coresToSpare() bool { return len(p.lent) <= p.cores }
