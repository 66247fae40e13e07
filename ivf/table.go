package ivf

import (
	"example.com/diskann/ondisk"
	"example.com/diskann/vector"
)

// Table gathers the coded lists of a segment, in slot order. It is plain data, so
// that a build can save it and go on later.
type Table struct {
	Bands []ondisk.Band
	// Reach holds the largest of each centroid's lists, for inner product.
	Reach []float32
}

// Add appends a list, or the next piece of one.
func (t *Table) Add(m *Model, list *List) {
	t.Bands = append(t.Bands, list.Bands...)
	if m.Metric != vector.InnerProduct {
		return
	}
	if t.Reach == nil {
		t.Reach = make([]float32, m.Coarse.Centroids())
	}
	for centroid := range m.Coarse.CentroidsOf(list.Bands[0].List) {
		t.Reach[centroid] = max(t.Reach[centroid], list.Reach/float32(len(m.Coarse)))
	}
}

// Lists returns the finished table of a segment's rows, but for its checksums.
func (t *Table) Lists(m *Model, rows int) *ondisk.Lists {
	lists := &ondisk.Lists{Starts: make([]uint32, m.Coarse.Lists()+1), Bands: append(t.Bands, ondisk.Band{First: uint32(rows)}), Reach: t.Reach}
	for _, band := range t.Bands {
		lists.Starts[band.List+1]++
	}
	for list := range m.Coarse.Lists() {
		lists.Starts[list+1] += lists.Starts[list]
	}
	if m.Metric != vector.InnerProduct && m.Coarse.TakesSpreads() {
		lists.Spreads = spreadsOf(lists, rows)
	}
	return lists
}

// spreadsOf takes each list's spread from its largest band, so that outliers do not hide
// it. An empty list, which another segment may fill, gets a typical one.
func spreadsOf(lists *ondisk.Lists, rows int) []float32 {
	spread := func(band int) float32 { return min(lists.Bands[band].Scale*lists.Bands[band].Scale, ondisk.MaxSpread) }
	size := func(band int) uint32 { return lists.Bands[band+1].First - lists.Bands[band].First }
	spreads, typical := make([]float32, len(lists.Starts)-1), lists.BandOf(uint32(rows/2))
	for list := range spreads {
		first, largest := int(lists.Starts[list]), typical
		for band := first; band < int(lists.Starts[list+1]); band++ {
			if band == first || size(band) > size(largest) {
				largest = band
			}
		}
		spreads[list] = spread(largest)
	}
	return spreads
}
