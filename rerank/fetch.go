package rerank

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"example.com/diskann/ondisk"
	"example.com/diskann/prefetch"
	"example.com/diskann/simd"
)

const (
	waveBytes = 128 << 10
	// A wave has room for at least this many blocks, however wide the rows.
	minWaveBlocks = 8
)

// fetcher reads blocks in waves, each into one half of a buffer, so that one wave is
// scored while the next is read. Adjacent blocks become one request.
type fetcher struct {
	*Store
	layout *ondisk.Layout
	queue  *prefetch.Queue
	work   *Work
	visit  func(ondisk.Block)

	waves    [2]wave
	capacity int // of a wave
}

type wave struct {
	number  int
	places  []place
	unsent  int // the first place for which no read has been added
	pending int // requests
}

type place struct {
	block  uint32
	wanted bool // false for a block read early, until it is asked for
	cached bool
}

func newFetcher(store *Store, layout *ondisk.Layout, work *Work, visit func(ondisk.Block)) (f *fetcher, err error) {
	f = &fetcher{Store: store, layout: layout, work: work, visit: visit, capacity: max(minWaveBlocks, waveBytes/layout.BlockBytes)}
	f.waves[1].number = 1
	f.queue, err = store.Reader.NewQueue(2*f.capacity, 2*f.capacity*layout.BlockBytes)
	return f, err
}

func (f *fetcher) bytes(w *wave, first, count int) []byte {
	return f.queue.Buffer()[(w.number*f.capacity+first)*f.layout.BlockBytes:][:count*f.layout.BlockBytes]
}

// start begins reading sorted blocks that will probably be wanted, as far as one wave holds them.
func (f *fetcher) start(blocks []uint32) error {
	w := &f.waves[0]
	early := w.places
	for _, block := range blocks {
		if len(w.places) < f.capacity && !holds(early, block) {
			f.take(w, block, false)
		}
	}
	return f.submit(w)
}

func holds(places []place, block uint32) bool {
	return slices.ContainsFunc(places, func(p place) bool { return p.block == block })
}

// read visits each of the sorted blocks, in any order, and may overwrite the slice. Blocks
// that were started but are not among them are dropped, so that reading early never changes an answer.
func (f *fetcher) read(ctx context.Context, blocks []uint32) error {
	current, other := &f.waves[0], &f.waves[1]
	if early := current.places; len(early) > 0 {
		for i := range early {
			_, early[i].wanted = slices.BinarySearch(blocks, early[i].block)
		}
		blocks = slices.DeleteFunc(blocks, func(block uint32) bool { return holds(early, block) })
	}
	for ; len(blocks) > 0 || len(current.places)+len(other.places) > 0; current, other = other, current {
		for ; len(blocks) > 0 && len(current.places) < f.capacity; blocks = blocks[1:] {
			f.take(current, blocks[0], true)
		}
		if err := f.submit(current); err != nil {
			return err
		}
		if err := f.finish(other); err != nil {
			return err
		}
		if len(blocks) > 0 && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// take gives a block the wave's next place.
func (f *fetcher) take(w *wave, block uint32, wanted bool) {
	cached := f.Cache != nil && f.Cache.Get(uint64(block), f.bytes(w, len(w.places), 1))
	w.places = append(w.places, place{block, wanted, cached})
}

func (f *fetcher) submit(w *wave) error {
	for w.unsent < len(w.places) {
		first, count := w.unsent, 1
		if run := w.places[first:]; run[0].cached {
			f.work.CacheHits++
		} else {
			for count < len(run) && !run[count].cached && run[count].block == run[0].block+uint32(count) {
				count++
			}
			f.queue.Add(f.File, f.layout.Offset(int(run[0].block)), f.bytes(w, first, count), uint32(w.number<<16|first<<8|count))
			w.pending++
			f.work.Requests++
			f.work.Pages += count * f.layout.BlockBytes / prefetch.PageSize
		}
		w.unsent += count
	}
	return f.queue.Submit()
}

// finish visits a wave's wanted blocks and empties it. Blocks of the other wave that arrive meanwhile are visited too.
func (f *fetcher) finish(w *wave) error {
	for i, p := range w.places {
		if p.cached && p.wanted {
			f.visit(f.layout.View(f.bytes(w, i, 1), int(p.block)))
		}
	}
	if slices.ContainsFunc(w.places, func(p place) bool { return !p.cached }) {
		f.work.Rounds++
	}
	for w.pending > 0 {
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
	w.clear()
	return nil
}

func (w *wave) clear() { w.places, w.unsent, w.pending = w.places[:0], 0, 0 }

func (f *fetcher) complete(done prefetch.Completion) error {
	if errors.Is(done.Err, io.ErrUnexpectedEOF) {
		return ondisk.Corrupt(f.File.Name(), done.Err)
	} else if done.Err != nil {
		return fmt.Errorf("%s: %w", f.File.Name(), done.Err)
	}
	w, first, count := &f.waves[done.Tag>>16], int(uint8(done.Tag>>8)), uint8(done.Tag)
	w.pending--
	for i, p := range w.places[first:][:count] {
		if !p.wanted {
			continue
		}
		data := f.bytes(w, first+i, 1)
		simd.PrefetchPage(data) // the device wrote it to memory, not to the cache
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
	f.waves[0].clear()
	f.waves[1].clear()
	return f.queue.Drain()
}
