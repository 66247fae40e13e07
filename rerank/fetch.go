package rerank

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"example.com/diskann/ondisk"
	"example.com/diskann/prefetch"
)

const (
	bufferBytes = 256 << 10
	// A buffer holds at least this many blocks, however wide the rows.
	minBufferBlocks = 8
)

// fetcher reads blocks into the places of one buffer. Adjacent blocks become one request.
type fetcher struct {
	*Store
	layout *ondisk.Layout
	queue  *prefetch.Queue
	work   *Work
	visit  func(ondisk.Block)

	places   []place
	capacity int
	unsent   int // the first place for which no read has been added
}

type place struct {
	block  uint32
	wanted bool // false for a block read early, until it is asked for
	cached bool
}

func newFetcher(store *Store, layout *ondisk.Layout, work *Work, visit func(ondisk.Block)) (*fetcher, error) {
	capacity := max(minBufferBlocks, bufferBytes/layout.BlockBytes)
	queue, err := store.Reader.NewQueue(capacity, capacity*layout.BlockBytes)
	return &fetcher{Store: store, layout: layout, queue: queue, work: work, visit: visit, capacity: capacity}, err
}

func (f *fetcher) bytes(first, count int) []byte {
	return f.queue.Buffer()[first*f.layout.BlockBytes:][:count*f.layout.BlockBytes]
}

// start begins reading sorted blocks that will probably be wanted, as far as half the buffer holds them.
func (f *fetcher) start(blocks []uint32) error {
	early := f.places
	for _, block := range blocks {
		if len(f.places) < f.capacity/2 && find(early, block) < 0 {
			f.take(block, false)
		}
	}
	return f.submit()
}

func find(places []place, block uint32) int {
	return slices.IndexFunc(places, func(p place) bool { return p.block == block })
}

// read visits each of the sorted blocks, in any order. Blocks that were started
// but are not among them are dropped, so that reading early never changes an answer.
func (f *fetcher) read(ctx context.Context, blocks []uint32) error {
	early := f.places
	for i := range early {
		_, early[i].wanted = slices.BinarySearch(blocks, early[i].block)
	}
	for {
		for ; len(blocks) > 0 && len(f.places) < f.capacity; blocks = blocks[1:] {
			if find(early, blocks[0]) < 0 {
				f.take(blocks[0], true)
			}
		}
		if len(early) > 0 && len(blocks) > 0 { // the buffer is about to be reused
			blocks = slices.DeleteFunc(blocks, func(block uint32) bool { return find(early, block) >= 0 })
		}
		if err := f.finish(); err != nil || len(blocks) == 0 {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		early = nil
	}
}

// take gives a block the next place.
func (f *fetcher) take(block uint32, wanted bool) {
	cached := f.Cache != nil && f.Cache.Get(uint64(block), f.bytes(len(f.places), 1))
	f.places = append(f.places, place{block, wanted, cached})
}

func (f *fetcher) submit() error {
	for f.unsent < len(f.places) {
		first, count := f.unsent, 1
		if run := f.places[first:]; run[0].cached {
			f.work.CacheHits++
		} else {
			for count < len(run) && !run[count].cached && run[count].block == run[0].block+uint32(count) {
				count++
			}
			f.queue.Add(f.File, f.layout.Offset(int(run[0].block)), f.bytes(first, count), uint32(first<<16|count))
			f.work.Requests++
			f.work.Pages += count * f.layout.BlockBytes / prefetch.PageSize
		}
		f.unsent += count
	}
	return f.queue.Submit()
}

// finish waits for every place, visits the wanted ones and empties the buffer.
func (f *fetcher) finish() error {
	if err := f.submit(); err != nil {
		return err
	}
	for i, p := range f.places {
		if p.cached && p.wanted {
			f.visit(f.layout.View(f.bytes(i, 1), int(p.block)))
		}
	}
	if f.queue.Pending() > 0 {
		f.work.Rounds++
	}
	for f.queue.Pending() > 0 {
		completions, err := f.queue.Reap(true)
		if err != nil {
			return err
		}
		for _, done := range completions {
			if err := f.complete(done); err != nil {
				return err
			}
		}
	}
	f.places, f.unsent = f.places[:0], 0
	return nil
}

func (f *fetcher) complete(done prefetch.Completion) error {
	if errors.Is(done.Err, io.ErrUnexpectedEOF) {
		return ondisk.Corrupt(f.File.Name(), done.Err)
	} else if done.Err != nil {
		return fmt.Errorf("%s: %w", f.File.Name(), done.Err)
	}
	first := int(done.Tag >> 16)
	for i, p := range f.places[first:][:uint16(done.Tag)] {
		if !p.wanted {
			continue
		}
		data := f.bytes(first+i, 1)
		if err := f.layout.Check(f.File.Name(), data, int(p.block)); err != nil {
			return err
		}
		if f.Cache != nil {
			f.Cache.Put(uint64(p.block), data)
		}
		f.visit(f.layout.View(data, int(p.block)))
	}
	return nil
}

// abandon waits out the reads of a failed search, so that the buffer can be reused.
func (f *fetcher) abandon() error {
	f.places, f.unsent = f.places[:0], 0
	return f.queue.Drain()
}
