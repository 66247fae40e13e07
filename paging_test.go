package diskann_test

import (
	"slices"
	"testing"

	"example.com/diskann"
)

// A low target makes searches of different depths disagree the most.
const pagingRecall = 0.5

// wantPagesCover requires pages of the given lengths to be distinct, and to leave none of the 10 nearest rows out for good.
func wantPagesCover(t *testing.T, b *table, query []float32, filter *diskann.Filter, lengths []int, between func()) (missed int) {
	t.Helper()
	seen, offset := map[diskann.ID]bool{}, 0
	for _, length := range lengths {
		page := must(b.Search(t.Context(), query, diskann.SearchOptions{K: length, Offset: offset, Recall: pagingRecall, Filter: filter})).Neighbors
		for i, n := range page {
			if seen[n.ID] || i > 0 && n.Score < page[i-1].Score {
				t.Fatalf("at offset %d, %v is repeated or out of order", offset, n)
			}
			seen[n.ID] = true
		}
		offset += length
		if len(seen) != offset {
			t.Fatalf("the first %d places hold %d rows", offset, len(seen))
		}
		between()
	}
	for _, n := range must(b.Search(t.Context(), query, diskann.SearchOptions{Recall: 1, Filter: filter})).Neighbors {
		if !seen[n.ID] {
			missed++
		}
	}
	return missed
}

func TestPagesNeverRepeatOrSkip(t *testing.T) {
	b := largeTable(t)
	half, missed := must(diskann.ParseFilter([]byte(lotBelow(largeRows/2).text))), 0
	for _, query := range large.queries[:30] {
		for _, filter := range []*diskann.Filter{nil, half} {
			missed += wantPagesCover(t, b, query, filter, slices.Repeat([]int{10}, 20), func() {})
			wantPagesCover(t, b, query, filter, []int{20, 10, 1, 33, 7}, func() {})
		}
	}
	if missed > 30 { // the first pages alone lack about 200
		t.Errorf("%d of the nearest 600 rows are on no page", missed)
	}
}

func TestPagesAreWorkedOutAgainAfterARestart(t *testing.T) {
	b := largeTable(t)
	for _, lengths := range [][]int{{10, 10, 10, 10, 10}, {3, 10, 10, 10}} {
		for _, query := range large.queries[:3] {
			wantPagesCover(t, b, query, nil, lengths, func() { b.restart() })
		}
	}
}

func TestPagesOutlastANewCalibration(t *testing.T) {
	b := largeTable(t)
	wantPagesCover(t, b, large.queries[0], nil, []int{30, 30}, func() { openMust(t, b.Calibrate(t.Context(), large.queries[:100])) })
}

func TestPagesEndWithTheRows(t *testing.T) {
	b, query := builtTable(t, tag(clustered(25, tableDim))), make([]float32, tableDim)
	for offset, want := range map[int]int{0: 10, 20: 5, 25: 0, 9000: 0} {
		if page := must(b.Search(t.Context(), query, diskann.SearchOptions{Offset: offset})).Neighbors; len(page) != want {
			t.Errorf("offset %d: %d rows, want %d", offset, len(page), want)
		}
	}
	for _, offset := range []int{-1, diskann.MaxK} {
		_, err := b.Search(t.Context(), query, diskann.SearchOptions{Offset: offset})
		wantError(t, err, diskann.ErrInvalid, "offset")
	}
}
