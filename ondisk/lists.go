package ondisk

import (
	"errors"
	"io"
	"sort"

	"github.com/x448/float16"
)

// Lists says which slots each list holds and how to read their codes. Slots run
// through the lists in order, with no gaps.
type Lists struct {
	// Starts holds the first band of each list, and then the number of bands.
	Starts []uint32
	// Bands ends with one that holds no rows and starts at the row count.
	Bands []Band
	// Checksums holds the checksum of each page of the codes file.
	Checksums []uint32
	// Reach holds, for inner product only, how far the best row is expected to score
	// above each stored centroid, part after part.
	Reach []float32
	// Spreads holds the squared Scale of each list's largest band,
	// or nothing if routing cannot allow for that: see Calibration.Spread.
	Spreads []float32
}

// MaxSpread keeps a distance plus a spread finite.
const MaxSpread = 1e30

// TakesSpreads reports whether routing walks the lists' own centroids, and so can allow for their spreads.
func (c Coarse) TakesSpreads() bool { return len(c) == 1 && c[0].Graph.Guide.Empty() }

// Band is a run of a list's rows that lie about equally far from its centroid.
// Most lists have one; outliers and clumps get their own, so that they do not
// coarsen the codes of the rest. It is stored as these 32 bytes.
type Band struct {
	First, List uint32
	// Scale multiplies a decoded code to give the row's offset from the centroid.
	Scale float32
	// A row's correction is Offset + Step × its correction byte.
	Offset, Step float32
	// Miss is the mean squared length of the coding error, and Error its variance
	// along a typical direction.
	Miss, Error float32
	Flags       uint16
	// Stretched, unless it is 0, is how many times as far from the origin as the centroid the rows' offsets start.
	Stretched float16.Float16
}

// The flags of a band.
const (
	// OwnTable marks corrections that assume a table of the query less the
	// centroid, instead of the table that other bands share.
	OwnTable = 1 << iota
	// Copies marks rows that are all the same vector.
	Copies
	// Isotropic marks codes of the quantiser's isotropic codebook.
	Isotropic
	// Rough marks rows whose codes fit them far worse than those of the rest of their list.
	Rough
)

// Unusual reports whether the band's rows are unlike those that trained the quantiser.
func (b *Band) Unusual() bool { return b.Stretched != 0 || b.Flags&(Isotropic|Rough) != 0 }

// Stretch returns the factor that Stretched stands for.
func (b *Band) Stretch() float32 {
	if b.Stretched == 0 {
		return 1
	}
	return b.Stretched.Float32()
}

// Slots returns the range of a list's slots.
func (l *Lists) Slots(list uint32) (first, end uint32) {
	return l.Bands[l.Starts[list]].First, l.Bands[l.Starts[list+1]].First
}

func (l *Lists) sections(c *codec) {
	array(c, &l.Starts)
	array(c, &l.Bands)
	array(c, &l.Checksums)
	array(c, &l.Reach)
	array(c, new([]uint32)) // format 1 kept where inner-product routing starts
	array(c, &l.Spreads)
}

func (l *Lists) check(q *Quantizer, rows int) error {
	coarse := q.Coarse
	lists, bands := coarse.Lists(), len(l.Bands)-1
	valid := len(l.Starts) == lists+1 && (len(l.Reach) == 0 || len(l.Reach) == coarse.Centroids()) &&
		bands > 0 && l.Starts[0] == 0 && int(l.Starts[lists]) == bands && l.Bands[0].First == 0 && int(l.Bands[bands].First) == rows
	for list := 0; valid && list < lists; list++ {
		valid = l.Starts[list] <= l.Starts[list+1] && int(l.Starts[list+1]) <= bands
		for b := l.Starts[list]; valid && b < l.Starts[list+1]; b++ {
			valid = int(l.Bands[b].List) == list && l.Bands[b].First < l.Bands[b+1].First &&
				q.CodebookOf(&l.Bands[b]).CodeBytes() > 0 && l.Bands[b].Stretched.IsFinite()
		}
	}
	valid = valid && (len(l.Spreads) == 0 || len(l.Spreads) == lists && coarse.TakesSpreads())
	for _, spread := range l.Spreads {
		valid = valid && spread >= 0 && spread <= MaxSpread
	}
	if !valid {
		return errors.New("inconsistent lists")
	}
	return nil
}

// Write writes the lists' file, and returns its size and checksum.
func (l *Lists) Write(out io.Writer) (File, error) { return writeSections(out, l.sections) }

// BandOf returns the band that holds a slot.
func (l *Lists) BandOf(slot uint32) int {
	return sort.Search(len(l.Bands)-1, func(b int) bool { return l.Bands[b+1].First > slot })
}
