// Package rerank runs a search: it decides which blocks to read, scores their rows
// exactly (as in Zoom, by Zhang and He), follows edges, and knows when to stop.
package rerank

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"example.com/diskann/internal/score"
	"example.com/diskann/internal/topk"
	"example.com/diskann/ivf"
	"example.com/diskann/ondisk"
)

// Plan says what a search is after and how hard it looks.
type Plan struct {
	// K and Radius ask for the K nearest rows at a distance of at most Radius.
	K      int
	Radius float32
	// Recall picks the effort from the segment's ladders, unless Effort is set.
	Recall float64
	Effort ondisk.Effort
	// Eager starts reads while the scan still runs. That costs system calls and
	// saves waiting; the answer is the same.
	Eager bool
	// Ignore is a slot to leave out, or ivf.NoSlot.
	Ignore uint32
}

// NoRadius is the Radius of a plain top-k search.
const NoRadius = math.MaxFloat32

// Work counts what a search did.
type Work struct {
	// Lists and Codes count the lists and rows scanned in RAM.
	Lists, Codes int
	// Edges counts the edges followed into lists that were not scanned.
	Edges int
	// Pages counts the 4 KiB pages read from the device, and Requests the reads they took.
	Pages, Requests int
	// CacheHits counts the blocks that the cache supplied instead.
	CacheHits int
	// Rounds counts the batches in which those were sent.
	Rounds int
}

// Searcher searches one segment for one query at a time, without allocating once warm.
type Searcher struct {
	segment *ondisk.Segment
	scanner *ivf.Scanner
	scorer  *score.Scorer
	fetcher *fetcher
	edges   follower

	plan   Plan
	effort ondisk.Effort
	work   Work
	best   topk.Heap
	blocks []uint32
	read   []uint32 // the blocks scored in earlier rounds, sorted
}

// NewSearcher returns a searcher. Closing the store's reader frees its queue.
func NewSearcher(segment *ondisk.Segment, store *Store) (s *Searcher, err error) {
	s = &Searcher{segment: segment, scanner: ivf.NewScanner(segment), scorer: score.New(segment.Metric, segment.Layout.Dim)}
	s.fetcher, err = newFetcher(store, &segment.Layout, &s.work, s.score)
	return s, err
}

// Search returns the distances and ids of the rows found, nearest first, valid
// until the next search. The query must have passed score.Check.
func (s *Searcher) Search(ctx context.Context, query []float32, plan Plan) ([]topk.Key, Work, error) {
	s.plan, s.work, s.read = plan, Work{}, s.read[:0]
	s.scorer.SetQuery(query)
	s.best.Reset(plan.K, plan.Radius)
	if err := s.search(ctx, query); err != nil {
		return nil, s.work, errors.Join(err, s.fetcher.abandon())
	}
	return s.best.Sorted(), s.work, nil
}

// Shrink lets go of the memory that an unusually large search took.
func (s *Searcher) Shrink() {
	s.scanner, s.best, s.edges, s.blocks, s.read = ivf.NewScanner(s.segment), topk.Heap{}, follower{}, nil, nil
}

func (s *Searcher) search(ctx context.Context, query []float32) error {
	if !s.chooseEffort(0) {
		return s.readAll(ctx)
	}
	s.edges.reset(s.plan.K)
	s.scanner.Start(query, ivf.Goal{K: s.plan.K, Radius: s.plan.Radius, Slack: s.effort.Slack, Ignore: s.plan.Ignore})
	slack := s.effort.Slack
	if err := s.scan(ctx); err != nil {
		return err
	}
	for s.choose(slack); ; {
		if err := s.fetcher.read(ctx, s.blocks); err != nil {
			return err
		}
		if !s.effort.Follow {
			break
		}
		s.work.Edges += s.edges.follow(s.segment, s.scanner)
		if s.choose(slack); len(s.blocks) == 0 {
			break
		}
	}
	s.work.Lists, s.work.Codes = len(s.scanner.Probed), s.scanner.Codes
	return s.scanner.Err()
}

// chooseEffort sets the effort, and reports whether any short of reading every row
// will do. A range search is like a top-k search for a little more than it has found,
// but it allows half the misses: the few rows in a small range mostly lie at its edge.
func (s *Searcher) chooseEffort(found int) (ok bool) {
	if s.effort = s.plan.Effort; s.effort.Lists > 0 {
		return true
	}
	if s.plan.Radius == NoRadius {
		s.effort, ok = EffortFor(s.segment.Ladders, s.plan.K, s.plan.Recall)
	} else {
		s.effort, ok = EffortFor(s.segment.Ladders, min(s.plan.K, 10+found), (1+s.plan.Recall)/2)
	}
	s.effort.Follow = s.effort.Follow && s.segment.Layout.Edges > 0
	return ok
}

// scan probes lists until the effort is spent and there are k candidates.
func (s *Searcher) scan(ctx context.Context) error {
	early := earlyReads[:]
	for probed := 1; s.scanner.Probe(); probed++ {
		if s.plan.Radius != NoRadius {
			s.chooseEffort(s.scanner.Found())
		} else if s.scanner.Found() < s.plan.K {
			continue
		}
		spent := s.scanner.Spent(s.scanner.Bound())
		if spent >= s.effort.Patience || probed >= s.effort.Lists {
			break
		}
		if s.plan.Eager && len(early) > 0 && spent >= early[0]*s.effort.Patience {
			if err := s.readEarly(); err != nil {
				return err
			}
			early = early[1:]
		}
		if probed%256 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// earlyReads are the parts of its patience after which an eager search starts reads.
var earlyReads = [...]float32{0.1, 0.4}

// readEarly starts on the blocks of the best candidates so far, which are likely to last.
func (s *Searcher) readEarly() error {
	s.blocks = s.blocks[:0]
	for _, key := range s.scanner.Best() {
		s.blocks = append(s.blocks, s.segment.Layout.BlockOf(key.Item()))
	}
	slices.Sort(s.blocks)
	return s.fetcher.start(slices.Compact(s.blocks))
}

// choose sets blocks to those not yet read that hold a candidate within slack.
func (s *Searcher) choose(slack float32) {
	s.blocks = s.blocks[:0]
	gauge := s.scanner.Gauge(s.scanner.Bound())
	for i := range s.scanner.Candidates {
		if c := &s.scanner.Candidates[i]; gauge.Surprise(c) <= slack {
			block := s.segment.Layout.BlockOf(c.Slot)
			if _, done := slices.BinarySearch(s.read, block); !done {
				s.blocks = append(s.blocks, block)
			}
		}
	}
	s.scanner.Candidates = s.scanner.Candidates[:0] // the bound only tightens
	slices.Sort(s.blocks)
	s.blocks = slices.Compact(s.blocks)
	if s.effort.Follow {
		s.read = append(s.read, s.blocks...)
		slices.Sort(s.read)
	}
}

func (s *Searcher) readAll(ctx context.Context) error {
	const step = 4096
	s.effort = ondisk.Effort{}
	for first, count := 0, s.segment.Layout.Blocks(); first < count; first += step {
		s.blocks = s.blocks[:0]
		for block := first; block < min(first+step, count); block++ {
			s.blocks = append(s.blocks, uint32(block))
		}
		if err := cmp.Or(ctx.Err(), s.fetcher.read(ctx, s.blocks)); err != nil {
			return err
		}
	}
	return nil
}

// score offers every row of a block, candidate or not, at its exact distance.
func (s *Searcher) score(block ondisk.Block) {
	for row, distance := range s.scorer.Distances(block.Vectors) {
		key := topk.NewKey(distance, block.IDs[row])
		if block.First+uint32(row) == s.plan.Ignore {
			continue
		}
		if s.best.Push(key); s.effort.Follow {
			s.edges.offer(key, block.Edges(row))
		}
	}
}
