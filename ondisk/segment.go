package ondisk

import (
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann/prefetch"
)

// Segment is an open segment: its lists in RAM, outside the Go heap, and its other
// files ready to read. It is immutable and safe for concurrent use, and none of its
// arrays may be touched after Close.
type Segment struct {
	*Quantizer
	Lists
	Layout Layout
	// CodesPath and BlocksPath say where those files are.
	CodesPath, BlocksPath string

	files         vfs.FS
	memory        *Memory
	codes, blocks vfs.File
}

// OpenSegment reads and checks a segment's lists. The quantiser must outlast it.
func OpenSegment(files vfs.FS, dir string, m *Manifest, q *Quantizer, info *SegmentInfo) (s *Segment, err error) {
	s = &Segment{
		Quantizer: q, Layout: m.Layout(info), files: files,
		CodesPath: files.PathJoin(dir, info.Codes()), BlocksPath: files.PathJoin(dir, info.Blocks()),
	}
	s.memory, err = loadSections(files, dir, info.Lists, s.Lists.sections, func() error {
		if len(s.Checksums) != codePages(info.Rows, q.Codebook.CodeBytes()) {
			return errors.New("the wrong number of checksums")
		}
		return s.check(q, info.Rows)
	})
	if err != nil {
		return nil, err
	}
	if s.codes, err = OpenFile(files, s.CodesPath, s.CodesBytes()); err == nil {
		s.blocks, err = OpenFile(files, s.BlocksPath, s.Layout.Bytes())
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// ListsBytes returns the memory that the segment holds, without its quantiser.
func (s *Segment) ListsBytes() int64 { return s.memory.Bytes() }

// CodesBytes returns the size of the codes file.
func (s *Segment) CodesBytes() int64 { return int64(len(s.Checksums)) * prefetch.PageSize }

// LoadCodes reads and checks all the codes. Their Data has room for simd.ScanSlack more bytes.
func (s *Segment) LoadCodes() (*Memory, error) {
	return load(s.files, s.CodesPath, s.CodesBytes(), prefetch.PageSize, s.CheckCodes)
}

// LoadBlocks reads and checks all the blocks.
func (s *Segment) LoadBlocks() (*Memory, error) {
	return load(s.files, s.BlocksPath, s.Layout.Bytes(), s.Layout.BlockBytes, func(data []byte, block int) error {
		return s.Layout.Check(s.BlocksPath, data, block)
	})
}

// EachBlock visits every block in order.
func (s *Segment) EachBlock(ctx context.Context, visit func(Block) error) error {
	return s.Layout.EachBlock(ctx, s.blocks, s.BlocksPath, visit)
}

// ReadBlock reads one block into data.
func (s *Segment) ReadBlock(data []byte, number int) (Block, error) {
	return s.Layout.ReadBlock(s.blocks, s.BlocksPath, data, number)
}

// Close frees the segment, but not its quantiser.
func (s *Segment) Close() error {
	err := s.memory.Close()
	for _, file := range []vfs.File{s.codes, s.blocks} {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	*s = Segment{}
	return err
}
