package build

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"sort"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"example.com/diskann/internal/calibrate"
	"example.com/diskann/internal/stream"
	"example.com/diskann/ivf"
	"example.com/diskann/ondisk"
	"example.com/diskann/vector"
)

// ErrTooLarge marks a build that the memory budget or the disk cannot hold.
var ErrTooLarge = errors.New("the build cannot fit")

// Plan is what a build will make and take. Sizes are in bytes.
type Plan struct {
	Lists     int `json:"lists"`
	CodeBytes int `json:"code_bytes"`
	Edges     int `json:"edges"`
	// RAMBytes is what the open index will hold, and DiskBytes the size of its folder.
	RAMBytes  int64 `json:"ram_bytes"`
	DiskBytes int64 `json:"disk_bytes"`
	// ScratchBytes is freed as the index is written, so the two together peak at PeakDiskBytes.
	ScratchBytes  int64 `json:"scratch_bytes"`
	PeakDiskBytes int64 `json:"peak_disk_bytes"`
	// Memory is the build's budget, and MinMemory the least with which it would run.
	Memory    int64 `json:"build_memory_bytes"`
	MinMemory int64 `json:"min_build_memory_bytes"`
	// Seconds is a rough estimate, for this machine's number of cores.
	Seconds float64 `json:"seconds"`

	scratchDir   string // absolute, or empty for the index's folder
	sampleRows   int
	codeRows     int
	buckets      int
	bucketBuffer int
	loadRows     int // the most rows of a bucket to hold at once
	codes        ondisk.Residence
}

// NewPlan plans a build in dir. With ErrTooLarge it still returns the plan, for the
// least memory that would do.
func NewPlan(dir string, shape vector.Shape, opts Options) (*Plan, error) {
	budget := opts.Memory
	if budget == 0 {
		limit, err := memlimit.FromSystem()
		if err != nil {
			return nil, fmt.Errorf("finding the machine's memory: %w", err)
		}
		if group, err := memlimit.FromCgroup(); err == nil {
			limit = min(limit, group)
		}
		budget = int64(limit / 4 * 3) // the rest is for the system's cache of the files
	}
	least := int64(sort.Search(1<<24, func(mebibytes int) bool { return fit(shape, opts, int64(mebibytes)<<20) != nil })) << 20
	p := fit(shape, opts, max(budget, least))
	if p == nil {
		return nil, fmt.Errorf("%w in the memory of any machine", ErrTooLarge)
	}
	p.Memory, p.MinMemory = budget, least
	p.estimate(shape, opts)
	if budget < least {
		return p, fmt.Errorf("%w in %s of memory: it needs at least %d MiB", ErrTooLarge, humanize.IBytes(uint64(budget)), least>>20)
	}
	if opts.ScratchDir != "" {
		var err error
		if p.scratchDir, err = filepath.Abs(opts.ScratchDir); err != nil {
			return nil, err
		}
	}
	return p, p.checkDisk(opts.FS, dir)
}

// defaultCodeBytes gives narrow rows 4 bits a dimension, and wide ones, whose
// dimensions say less each, down to 1.
func defaultCodeBytes(dim int) int {
	bytes := max(min(dim/2, 32), min(dim/4, 96), dim/8, 1)
	return (bytes + 3) &^ 3 // the scan takes four bytes at a time
}

// defaultLists balances routing to a list against scanning it. With 32-byte codes
// a list has 128 rows at a million rows, and 512 at a billion; shorter codes scan
// faster, so their lists are longer.
func defaultLists(rows, codeBytes int) int {
	perList := 128 * math.Pow(max(float64(rows), 1e6)/1e6, 0.2)
	if rows > 100_000 {
		perList *= max(1, 32/float64(codeBytes))
	}
	return max(1, int(float64(rows)/perList))
}

const (
	// processBytes is a command's code and runtime.
	processBytes = 30 << 20
	// minCellRows keeps a multi-index's cells long enough to be worth a visit.
	minCellRows = 128

	samplePerCentroid, minSamplePerCentroid = 48, 12
	minSampleRows                           = 20_000
	maxCodeRows, minCodeRows                = 16384, 2048
	minBucketBuffer, maxBucketBuffer        = 32 << 10, 1 << 20
)

// usableBytes is what a build may hold of its budget; the garbage collector needs the rest.
func usableBytes(budget int64) int64 { return budget - budget/8 - processBytes }

// fit sizes every phase of a build to a budget, and returns nil if one cannot fit.
// A small budget costs lists, down to an eighth of the usual number.
func fit(shape vector.Shape, opts Options, budget int64) *Plan {
	p := &Plan{CodeBytes: cmp.Or(opts.CodeBytes, defaultCodeBytes(shape.Dim)), Edges: opts.Edges}
	wanted := min(cmp.Or(opts.Lists, defaultLists(shape.Rows, p.CodeBytes)), max(1, shape.Rows))
	if opts.MultiIndex {
		wanted = min(wanted, max(1, shape.Rows/minCellRows))
	}
	for p.Lists = wanted; p.Lists >= max(1, wanted/8); p.Lists -= 1 + p.Lists/16 {
		if p.fitPhases(shape, opts.MultiIndex, int(usableBytes(budget))) {
			if side := int(math.Sqrt(float64(p.Lists))); opts.MultiIndex {
				p.Lists = side * side
			}
			return p
		}
		if opts.Lists != 0 {
			break
		}
	}
	return nil
}

func (p *Plan) fitPhases(shape vector.Shape, multiIndex bool, usable int) bool {
	cores, floats, row := runtime.GOMAXPROCS(0), 4*shape.Dim, shape.RowBytes()
	block := min(shape.Dim, 1024)
	// The calibration's queries, and the rotation with its panels, last throughout.
	usable -= min(calibrate.Queries, shape.Rows)*floats + 2*block*floats
	centroids, perSample := p.Lists, row+32
	if multiIndex {
		centroids, perSample = int(math.Sqrt(float64(p.Lists))), perSample+floats
	}

	// Training: the sample, the centroids with their graph and neighbours, each core's
	// batch of a k-means node, the residuals, and the eigenvectors' float64 matrices.
	p.codeRows = min(shape.Rows, max(minCodeRows, min(maxCodeRows, usable/8/floats)))
	free := usable - 2*stream.BatchBytes - centroids*(2*floats+360+cores) - 4*p.Lists - p.codeRows*floats -
		max(cores*min(shape.Rows, 4096)*floats, 32*block*block)
	p.sampleRows = min(shape.Rows, max(minSampleRows, samplePerCentroid*centroids), free/perSample)
	if p.sampleRows < min(shape.Rows, max(minCodeRows, minSamplePerCentroid*centroids)) || free < 0 {
		return false
	}

	// Later phases hold the quantiser, the table of lists, and a checkpoint of that.
	free = usable - centroids*(floats+110+cores) - p.Lists*160
	// Laying out: two loads of rows, and the codes of one that wait their turn.
	p.loadRows = (free - 2<<20 - cores*ivf.EncoderBytes) / (2*(row+4) + p.CodeBytes + 24)
	if p.loadRows < min(max(1, shape.Rows), 1024) {
		return false
	}
	const smallBucket, manyBuckets = 32 << 20, 512
	bucketRows := min(1+p.loadRows*3/4, max(smallBucket/row, shape.Rows/manyBuckets))
	p.buckets = 1 + shape.Rows/bucketRows
	// Dealing: a buffer for each bucket.
	if p.bucketBuffer = min(maxBucketBuffer, (free-3*stream.BatchBytes-cores*ivf.AssignerBytes)/p.buckets); p.bucketBuffer < max(minBucketBuffer, row+recordHeaderBytes) {
		return false
	}

	// Sweeping and calibrating: the queries' panels and truth, and each core's scanner.
	free -= min(calibrate.Queries, shape.Rows)*floats + 2*ondisk.SweepBytes + calibrate.Bytes + cores*(2<<20+ondisk.CodeReaderBytes)
	p.codes = ondisk.Residence(shape.Rows*(p.CodeBytes+1) > free/2)
	return free >= 0
}
