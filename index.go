package diskann

import (
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann/ondisk"
	"example.com/diskann/prefetch"
	"example.com/diskann/rerank"
	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

// OpenOptions configures [Open]. The zero value works.
type OpenOptions struct {
	// IO is "io_uring", "aio" or "pread". Empty takes the first that the host allows.
	IO string
	// CacheBytes is RAM for keeping the pages that are read most. The default is none.
	CacheBytes int64
	// Logger gets a line if reading falls back to a slower way. Nil means [slog.Default].
	Logger *slog.Logger
}

// Index is an open index. It is safe for concurrent use, and never writes to its folder.
type Index struct {
	info Info
	// An index of no rows has no segment, store or searchers.
	segment   *ondisk.Segment
	store     *rerank.Store
	searchers *pool

	mu     sync.RWMutex // held for reading by each search, so that Close waits
	closed bool
}

// Info describes an open index.
type Info struct {
	Rows      int            `json:"rows"`
	Dim       int            `json:"dim"`
	Element   vector.Element `json:"element"`
	Metric    Metric         `json:"metric"`
	Coarse    Coarse         `json:"coarse"`
	Lists     int            `json:"lists"`
	CodeBytes int            `json:"code_bytes"`
	Edges     int            `json:"edges"`
	// RAMBytes is what the index holds in memory, its cache included.
	RAMBytes  int64 `json:"ram_bytes"`
	DiskBytes int64 `json:"disk_bytes"`
	// IO names the way of reading, and Direct says whether it bypasses the system's cache.
	IO     string `json:"io"`
	Direct bool   `json:"direct"`
	SIMD   string `json:"simd"`
	Format int    `json:"format"`
}

// Open opens the index in dir. It checks all that it loads; pages on disk are
// checked whenever they are read.
func Open(dir string, opts OpenOptions) (index *Index, err error) {
	if opts.CacheBytes < 0 {
		return nil, invalid("the cache size is %d", opts.CacheBytes)
	}
	if opts.IO != "" && !slices.Contains(prefetch.Backends(), opts.IO) {
		return nil, invalid("the I/O backend is %q, and must be one of %v", opts.IO, prefetch.Backends())
	}
	err = ondisk.WithManifest(vfs.Default, dir, func(m *ondisk.Manifest) (err error) {
		index, err = open(dir, m, opts)
		return err
	})
	return index, err
}

func open(dir string, m *ondisk.Manifest, opts OpenOptions) (*Index, error) {
	x := &Index{info: Info{Dim: m.Dim, Element: m.Element, Metric: m.Metric, IO: "none", SIMD: simd.Name(), Format: ondisk.Version}}
	if len(m.Segments) == 0 {
		return x, nil
	}
	files := &m.Segments[0]
	segment, err := ondisk.LoadSegment(vfs.Default, dir, m, files, ondisk.CodesInRAM)
	if err != nil {
		return nil, err
	}
	reading := rerank.StoreOptions{Backend: opts.IO, CacheBytes: opts.CacheBytes, Logger: opts.Logger}
	store, err := rerank.OpenStore(filepath.Join(dir, files.Blocks), &segment.Layout, reading)
	if err != nil {
		return nil, errors.Join(err, segment.Close())
	}
	x.segment, x.store, x.searchers = segment, store, newPool(segment, store)
	x.info.Rows, x.info.Edges = files.Rows, files.Edges
	x.info.Lists, x.info.CodeBytes = segment.Coarse.Lists(), segment.Codebook.CodeBytes()
	x.info.Coarse = Coarse(len(segment.Coarse) - 1)
	x.info.IO, x.info.Direct = store.Reader.Backend(), store.File.Direct()
	x.info.RAMBytes, x.info.DiskBytes = segment.RAMBytes(), segment.RAMBytes()+store.File.Size()
	if store.Cache != nil {
		x.info.RAMBytes += store.Cache.Bytes()
	}
	return x, nil
}

// Info describes the index.
func (x *Index) Info() Info { return x.info }

// Close waits for the searches under way and frees the index. Later searches
// return [ErrClosed], and closing again does nothing.
func (x *Index) Close() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.closed = true; x.segment == nil {
		return nil
	}
	err := errors.Join(x.store.Close(), x.segment.Close())
	x.segment, x.store, x.searchers = nil, nil, nil
	return err
}
