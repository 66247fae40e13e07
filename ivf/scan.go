package ivf

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"example.com/diskann/internal/score"
	"example.com/diskann/internal/topk"
	"example.com/diskann/ondisk"
	"example.com/diskann/pq"
	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

// NoSlot is the Ignore of a goal that ignores nothing.
const NoSlot = math.MaxUint32

// Goal says which rows a scan is after.
type Goal struct {
	// K and Radius ask for the K nearest rows whose distance is at most Radius.
	K      int
	Radius float32
	// Slack is the largest Surprise of a candidate that the caller will want.
	Slack float32
	// Lists is how many lists the caller expects to probe. It affects speed alone.
	Lists int
	// Ignore is a slot to leave out: calibration's queries are rows of the index.
	Ignore uint32
}

// Candidate is a row whose estimate was good enough when it was scanned.
type Candidate struct {
	Estimate float32
	Slot     uint32
	noise
}

// noise is the two variances in the error of an estimate.
type noise struct{ coding, rounding float32 }

// chunkBlocks is how many code blocks are scanned before the limit is tightened.
const chunkBlocks = 32

// Scanner scans one segment for one query at a time, without allocating once warm.
type Scanner struct {
	// Candidates grows as lists are probed, until the next Start.
	Candidates []Candidate
	// Probed lists the lists scanned, and Codes counts the rows.
	Probed []uint32
	Codes  int

	segment    *ondisk.Segment
	router     *router
	goal       Goal
	best       topk.Heap
	upcoming   uint32 // the next list, routed early so that its codes can be prefetched
	more       bool
	shared     *pq.Table
	own        *pq.Table
	ownList    uint32
	scratch    []float32
	codeBytes  int
	blockBytes int

	list      [1]uint32
	distance  [1]float32
	terms     simd.ScanTerms
	estimates [chunkBlocks * simd.BlockRows]float32
	hits      [chunkBlocks]uint32
}

// NewScanner returns a scanner for one goroutine.
func NewScanner(segment *ondisk.Segment) *Scanner {
	book := &segment.Codebook
	s := &Scanner{
		segment: segment, router: newRouter(segment.Centroids, &segment.Graph),
		shared: book.NewTable(), own: book.NewTable(), scratch: make([]float32, segment.Layout.Dim),
		codeBytes: book.CodeBytes(), blockBytes: simd.BlockBytes(book.CodeBytes()),
	}
	s.router.reach = segment.Reach
	return s
}

// Start begins a scan for a query that has passed score.Check.
func (s *Scanner) Start(query []float32, goal Goal) {
	s.goal, s.Candidates, s.Probed, s.Codes, s.ownList = goal, s.Candidates[:0], s.Probed[:0], 0, NoSlot
	s.best.Reset(goal.K, s.project(query, goal.Radius))
	s.shared.Fill(s.router.point)
	s.router.walk.Start(s.router, queryLookahead, goal.Lists+1, s.segment.Hubs)
	s.upcoming, _, s.more = s.router.walk.Next()
}

// project maps a query to the working space, and returns radius as an estimate.
func (s *Scanner) project(query []float32, radius float32) float32 {
	point, gain, centre := s.scratch, float64(s.segment.Gain), s.segment.Centre
	copy(point, query)
	ceiling := float64(radius) * gain * gain
	switch s.segment.Metric {
	case vector.InnerProduct:
		length := score.Normalize(point)
		ceiling = (float64(radius)/max(length, 1e-60) + float64(simd.Inner(point, centre))) * gain
	case vector.Cosine:
		score.Normalize(point)
		ceiling = (2 + 2*float64(radius)) * gain * gain
		fallthrough
	default:
		simd.Combine(point, 1, point, -1, centre)
		// A query so far away that its squares overflow keeps just its direction.
		simd.Scale(point, float32(min(gain, 1e15/score.Norm(point))))
	}
	s.segment.Rotation.Apply(s.router.point, point)
	return float32(max(-unbounded, min(ceiling, unbounded)))
}

// unbounded is past every estimate.
const unbounded = 1e37

// Route returns the next list without scanning it, and false when none is left.
func (s *Scanner) Route() (list uint32, ok bool) {
	list, ok = s.upcoming, s.more
	s.upcoming, _, s.more = s.router.walk.Next()
	return list, ok
}

// Probe scans the next list, and returns false when none is left.
func (s *Scanner) Probe() bool {
	list, ok := s.Route()
	if ok {
		s.ProbeList(list)
	}
	return ok
}

// ProbeList scans the given list.
func (s *Scanner) ProbeList(list uint32) {
	s.Probed = append(s.Probed, list)
	ahead, _ := s.segment.Slots(s.upcoming)
	bands, base := s.segment.Bands, s.centroidDistance(list)
	for b := s.segment.Starts[list]; b < s.segment.Starts[list+1]; b++ {
		s.scan(int(b), bands[b].First, bands[b+1].First, base, ahead)
	}
}

// BandOf returns the band that holds a slot.
func (s *Scanner) BandOf(slot uint32) int {
	bands := s.segment.Bands
	return sort.Search(len(bands)-1, func(b int) bool { return bands[b+1].First > slot })
}

// ProbeAround scans those rows of a band that share a code block with slot.
func (s *Scanner) ProbeAround(band int, slot uint32) {
	bands, first := s.segment.Bands, slot&^(simd.BlockRows-1)
	s.scan(band, max(first, bands[band].First), min(first+simd.BlockRows, bands[band+1].First), s.centroidDistance(bands[band].List), slot)
}

func (s *Scanner) centroidDistance(list uint32) float32 {
	s.list[0] = list
	if s.segment.Metric == vector.InnerProduct {
		s.segment.Centroids.Dot(s.distance[:], s.router.point, s.list[:])
		return -s.distance[0]
	}
	s.segment.Centroids.SquaredL2(s.distance[:], s.router.point, s.list[:])
	return s.distance[0]
}

func (s *Scanner) tableFor(band *ondisk.Band) *pq.Table {
	if band.Flags&ondisk.OwnTable == 0 {
		return s.shared
	}
	if s.ownList != band.List {
		s.ownList = band.List
		s.segment.Centroids.Load(s.scratch, int(band.List))
		simd.Combine(s.scratch, 1, s.router.point, -1, s.scratch)
		s.own.Fill(s.scratch)
	}
	return s.own
}

// scan estimates a band's slots from first up to end, and prefetches the codes from slot ahead.
func (s *Scanner) scan(index int, first, end uint32, base float32, ahead uint32) {
	band, codes := &s.segment.Bands[index], s.segment.Codes
	if band.Flags&ondisk.Copies != 0 { // any K of them will do; one more may be ignored
		if end = uint32(min(int(end), int(band.First)+s.goal.K+1)); end <= first {
			return
		}
	}
	s.Codes += int(end - first)
	table, factor := s.tableFor(band), -2*band.Scale
	if s.segment.Metric == vector.InnerProduct {
		factor = -band.Scale
	}
	s.terms = simd.ScanTerms{Bias: base + band.Offset + factor*table.Offset, Scale: factor * table.Step, Step: band.Step}
	bandNoise := noise{band.Error, factor*factor*table.Noise() + band.Step*band.Step/12}

	next := codes[int(ahead/simd.BlockRows)*s.blockBytes:]
	for block, last := first/simd.BlockRows, (end-1)/simd.BlockRows; block <= last; block += chunkBlocks {
		count := int(min(last-block+1, chunkBlocks))
		chunk, prefetch := codes[int(block)*s.blockBytes:], next
		if block+chunkBlocks <= last {
			prefetch = chunk[count*s.blockBytes:]
		}
		s.terms.Limit = s.limit(bandNoise)
		if found := simd.Scan(chunk, count, s.codeBytes, table.Entries, &s.terms, prefetch, s.estimates[:], s.hits[:]); found > 0 {
			s.collect(s.hits[:found], block*simd.BlockRows, first, end, bandNoise)
		}
	}
}

// collect files the hits of a scan that began at slot origin.
func (s *Scanner) collect(hits []uint32, origin, first, end uint32, n noise) {
	limit := s.terms.Limit
	s.Candidates = slices.Grow(s.Candidates, len(hits)*simd.BlockRows)
	for i, hit := range hits {
		improved := false
		for mask := uint16(hit); mask != 0; mask &= mask - 1 {
			row := bits.TrailingZeros16(mask)
			slot, estimate := origin+hit>>16*simd.BlockRows+uint32(row), s.estimates[i*simd.BlockRows+row]
			if estimate > limit || slot < first || slot >= end || slot == s.goal.Ignore {
				continue
			}
			s.Candidates = append(s.Candidates, Candidate{estimate, slot, n})
			improved = s.best.Push(topk.NewKey(estimate, slot)) || improved
		}
		if improved {
			limit = s.limit(n)
		}
	}
}

// Found returns how many rows, at most K, have an estimate within the radius.
func (s *Scanner) Found() int { return s.best.Len() }

// Best returns the estimates and slots of those rows, in no order.
func (s *Scanner) Best() []topk.Key { return s.best.Keys() }

// Bound returns the K-th best estimate, or the radius while there are fewer.
func (s *Scanner) Bound() float32 { return s.best.Bound().Distance() }

// Surprise returns how many standard deviations of its error a candidate's
// estimate lies past a bound.
func (s *Scanner) Surprise(c *Candidate, bound float32) float32 {
	return (c.Estimate - bound) / s.deviation(c.noise, bound)
}

func (s *Scanner) limit(n noise) float32 {
	bound := s.Bound()
	return bound + s.goal.Slack*s.deviation(n, bound)
}

// deviation returns the standard deviation of an estimate near bound. Under L2 the
// coding error counts in proportion to the distance.
func (s *Scanner) deviation(n noise, bound float32) float32 {
	// What float16 rotations and float32 sums lose, relative to the estimate.
	const arithmetic = 2e-4
	at, coding := float64(bound), float64(n.coding)
	if s.segment.Metric != vector.InnerProduct {
		coding *= 4 * max(at, coding)
	}
	return float32(math.Sqrt(coding + float64(n.rounding) + at*at*arithmetic*arithmetic + 1e-60))
}
