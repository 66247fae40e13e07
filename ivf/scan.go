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
	// Ignore is a slot to leave out: calibration's queries are rows of the index.
	Ignore uint32

	blockLeaders bool // keep only the best row of each code block, and no candidates
}

// Candidate is a row whose estimate was good enough when it was scanned.
type Candidate struct {
	Estimate float32
	Slot     uint32
	noise
}

// chunkBlocks is how many code blocks are scanned before the limit is tightened.
const chunkBlocks = 32

// Scanner scans one segment for one query at a time, without allocating once warm.
type Scanner struct {
	// Candidates grows as lists are probed, until the next Start.
	Candidates []Candidate
	// Probed lists the lists scanned, and Codes counts the rows.
	Probed []uint32
	Codes  int

	segment   *ondisk.Segment
	route     itinerary
	goal      Goal
	ceiling   float32 // the goal's radius as an estimate
	best      topk.Heap
	shared    *pq.Table
	own       *pq.Table
	ownList   uint32
	scratch   []float32
	code      []byte
	codeBytes int
	codes     *ondisk.CodeReader

	terms     simd.ScanTerms
	itself    float32 // see ownEstimate
	estimates [chunkBlocks * simd.BlockRows]float32
	hits      [chunkBlocks]uint32
	ahead     [chunkBlocks]int32
}

// NewScanner returns a scanner for one goroutine.
func NewScanner(segment *ondisk.Segment) *Scanner {
	book := &segment.Codebook
	s := &Scanner{
		segment: segment,
		shared:  book.NewTable(), own: book.NewTable(), scratch: make([]float32, segment.Layout.Dim),
		code: make([]byte, 2*book.CodeBytes()), codeBytes: book.CodeBytes(), codes: segment.NewCodeReader(),
	}
	s.route = itinerary{router: newRouter(segment.Coarse, segment.Reach), lists: &segment.Lists, lead: 1 + prefetchBytes/simd.BlockBytes(s.codeBytes)}
	return s
}

// Start begins a scan for a query that has passed score.Check.
func (s *Scanner) Start(query []float32, goal Goal) {
	s.goal, s.Candidates, s.Probed, s.Codes, s.ownList = goal, s.Candidates[:0], s.Probed[:0], 0, NoSlot
	s.ceiling = s.project(query, goal.Radius)
	s.best.Reset(goal.K, s.ceiling)
	s.shared.Fill(s.route.point)
	s.route.start()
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
	s.segment.Rotation.Apply(s.route.point, point)
	return float32(max(-unbounded, min(ceiling, unbounded)))
}

// unbounded is past every estimate.
const unbounded = 1e37

// Route returns the next list without scanning it, and false when none is left.
func (s *Scanner) Route() (list uint32, ok bool) {
	next, ok := s.route.take()
	return next.list, ok
}

// Probe scans the next list, and returns false when none is left.
func (s *Scanner) Probe() bool {
	next, ok := s.route.take()
	if ok {
		s.probe(next)
	}
	return ok
}

func (s *Scanner) probe(at stop) {
	s.Probed = append(s.Probed, at.list)
	if s.segment.Metric == vector.InnerProduct { // the route's distance includes the list's reach
		at.distance = s.route.centroidDistance(at.list)
	}
	bands := s.segment.Bands
	for b := s.segment.Starts[at.list]; b < s.segment.Starts[at.list+1]; b++ {
		s.scan(int(b), bands[b].First, bands[b+1].First, at.distance)
	}
}

// Spent says how unpromising the next list is for a search with the given bound: the
// lists probed, weighted by how far the next centroid lies beyond the bound. A query
// that has found close rows spends its patience sooner. Inner products have no such
// scale, so there it is the plain count.
func (s *Scanner) Spent(bound float32) float32 {
	if !s.route.reaches(s.route.taken) {
		return math.MaxFloat32
	}
	if len(s.Probed) < HomeLists {
		return 0
	}
	spent := float32(len(s.Probed))
	if s.segment.Metric != vector.InnerProduct {
		const least, most = 0.7, 2.5
		ratio := max(least, min(s.route.stops[s.route.taken].distance/max(bound, 1e-30), most))
		spent *= ratio * ratio * ratio * ratio
	}
	return spent
}

// BandOf returns the band that holds a slot.
func (s *Scanner) BandOf(slot uint32) int {
	bands := s.segment.Bands
	return sort.Search(len(bands)-1, func(b int) bool { return bands[b+1].First > slot })
}

// ProbeAround scans those rows of a band that share a code block with slot.
func (s *Scanner) ProbeAround(band int, slot uint32) {
	bands, first := s.segment.Bands, slot&^(simd.BlockRows-1)
	s.scan(band, max(first, bands[band].First), min(first+simd.BlockRows, bands[band+1].First), s.route.centroidDistance(bands[band].List))
}

func (s *Scanner) tableFor(band *ondisk.Band) *pq.Table {
	if band.Flags&ondisk.OwnTable == 0 {
		return s.shared
	}
	if s.ownList != band.List {
		s.ownList = band.List
		s.own.Fill(s.residual(band.List, 1))
	}
	return s.own
}

// residual returns the query's offset from a centroid, divided by scale, in scratch.
func (s *Scanner) residual(list uint32, scale float32) []float32 {
	s.segment.Coarse.Centroid(s.scratch, list)
	simd.Combine(s.scratch, 1, s.route.point, -1, s.scratch)
	if scale != 1 {
		simd.Scale(s.scratch, 1/scale)
	}
	return s.scratch
}

// scan estimates a band's slots from first up to end.
func (s *Scanner) scan(index int, first, end uint32, base float32) {
	band := &s.segment.Bands[index]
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
	bandNoise := s.noiseOf(band, factor*factor*table.Noise())
	s.itself = s.ownEstimate(band, bandNoise)

	for block, last := first/simd.BlockRows, (end-1)/simd.BlockRows; block <= last; {
		codes, count := s.codes.From(int(block), int(min(last-block+1, chunkBlocks)))
		s.route.ahead(s.ahead[:count], block)
		s.terms.Limit = s.limit(bandNoise)
		if found := simd.Scan(codes, count, s.codeBytes, table.Entries, &s.terms, s.ahead[:], s.estimates[:], s.hits[:]); found > 0 {
			if s.goal.blockLeaders {
				s.collectLeaders(s.hits[:found], block*simd.BlockRows, first, end)
			} else {
				s.collect(s.hits[:found], block*simd.BlockRows, first, end, bandNoise)
			}
		}
		block += uint32(count)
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
			if estimate <= s.itself {
				s.Candidates[len(s.Candidates)-1].noise = certain
			}
			improved = s.best.Push(topk.NewKey(estimate, slot)) || improved
		}
		if improved {
			limit = s.limit(n)
		}
	}
}

// Err returns the first failure to read codes that are not in RAM.
func (s *Scanner) Err() error { return s.codes.Err }

// Found returns how many rows, at most K, have an estimate within the radius.
func (s *Scanner) Found() int { return s.best.Len() }

// Best returns the estimates and slots of those rows, in no order.
func (s *Scanner) Best() []topk.Key { return s.best.Keys() }

// Bound returns the K-th best estimate, or the radius while there are fewer.
func (s *Scanner) Bound() float32 { return s.best.Bound().Distance() }
