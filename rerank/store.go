package rerank

import (
	"errors"
	"log/slog"

	"example.com/diskann/ondisk"
	"example.com/diskann/prefetch"
)

// StoreOptions says how blocks are read. The zero value works.
type StoreOptions struct {
	// Backend names a prefetch backend; empty takes the best.
	Backend string
	// CacheBytes is the memory for keeping hot blocks.
	CacheBytes int64
	Logger     *slog.Logger
}

// Store is a segment's open blocks file, shared by its searchers.
type Store struct {
	Reader *prefetch.Reader
	File   *prefetch.File
	Cache  *prefetch.Cache // nil without CacheBytes
}

// OpenStore opens the blocks file at path.
func OpenStore(path string, layout *ondisk.Layout, opts StoreOptions) (*Store, error) {
	reader, err := prefetch.NewReader(prefetch.Options{Backend: opts.Backend, Logger: opts.Logger})
	if err != nil {
		return nil, err
	}
	s, size := &Store{Reader: reader}, layout.Offset(layout.Blocks())
	if s.File, err = reader.Open(path); err == nil {
		err = ondisk.CheckSize(path, s.File.Size(), size)
	}
	if err == nil && opts.CacheBytes > 0 {
		s.Cache, err = prefetch.NewCache(min(opts.CacheBytes, 2*size), layout.BlockBytes)
	}
	if err != nil {
		return nil, errors.Join(ondisk.MissingIsCorrupt(path, err), s.Close())
	}
	return s, nil
}

// Close frees the store and its searchers' queues. No search may be running.
func (s *Store) Close() error {
	err := s.Reader.Close()
	if s.File != nil {
		err = errors.Join(err, s.File.Close())
	}
	if s.Cache != nil {
		err = errors.Join(err, s.Cache.Close())
	}
	return err
}
