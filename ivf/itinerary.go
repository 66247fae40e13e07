package ivf

import (
	"example.com/diskann/ondisk"
	"example.com/diskann/simd"
)

const (
	// routeBatch lists are routed at once, so that the look-ups of their slots overlap.
	routeBatch = 8
	// prefetchBytes is how far the prefetch runs ahead of the scan: about the
	// memory's latency times its bandwidth.
	prefetchBytes = 12 << 10
)

// itinerary is the lists that a query will probe, in order. It is routed a little
// ahead of the scan, so that codes are on their way from memory before they are needed.
type itinerary struct {
	*router
	lists *ondisk.Lists
	lead  int // prefetchBytes in code blocks

	stops []stop
	taken int // the first stop not yet taken
	// The next code block to prefetch is block, in stops[fetching].
	fetching int
	block    uint32
}

type stop struct {
	list                 uint32
	distance             float32
	firstBlock, endBlock uint32
}

func (it *itinerary) start() {
	it.router.start(lookahead, it.lists.Hubs)
	it.stops, it.taken, it.fetching = it.stops[:0], 0, -1
}

// reaches reports whether there is an i-th stop, routing further if need be.
func (it *itinerary) reaches(i int) bool {
	for more := true; more && i >= len(it.stops); {
		known := len(it.stops)
		for range routeBatch {
			var next stop
			if next.list, next.distance, more = it.next(); more {
				it.stops = append(it.stops, next)
			}
		}
		kept := it.stops[:known]
		for _, next := range it.stops[known:] {
			if first, end := it.lists.Slots(next.list); first < end {
				next.firstBlock, next.endBlock = first/simd.BlockRows, (end+simd.BlockRows-1)/simd.BlockRows
				kept = append(kept, next)
			}
		}
		it.stops = kept
	}
	return i < len(it.stops)
}

// take returns the next stop, and false when none is left.
func (it *itinerary) take() (stop, bool) {
	if !it.reaches(it.taken) {
		return stop{}, false
	}
	next := it.stops[it.taken]
	if it.fetching < it.taken { // at the start, or after a list that was not scanned whole
		it.fetching, it.block = it.taken, next.firstBlock
		for range it.lead {
			it.advance()
		}
	}
	it.taken++
	return next, true
}

// advance returns the next code block to prefetch.
func (it *itinerary) advance() uint32 {
	for it.block >= it.stops[it.fetching].endBlock && it.reaches(it.fetching+1) {
		it.fetching++
		it.block = it.stops[it.fetching].firstBlock
	}
	it.block++
	return it.block - 1
}

// ahead fills positions with the next code blocks to prefetch, counted from origin.
func (it *itinerary) ahead(positions []int32, origin uint32) {
	for i := range positions {
		if it.block < it.stops[it.fetching].endBlock {
			positions[i] = int32(it.block - origin)
			it.block++
		} else {
			positions[i] = int32(it.advance() - origin)
		}
	}
}
