package ondisk

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/edsrzf/mmap-go"

	"example.com/diskann/internal/parallel"
	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

// Segment is the part of a segment that lives in RAM, outside the Go heap. It is
// immutable, and none of its arrays may be touched after Close.
type Segment struct {
	Metric vector.Metric
	Quantizer
	Lists
	Layout  Layout
	Ladders []Ladder

	codes    []byte // with simd.ScanSlack bytes more; nil if they stay in codeFile
	codeFile vfs.File
	memory   []mmap.MMap
}

// Residence says where a loaded segment's codes are.
type Residence bool

// Searches want the codes in RAM. Checking and building can do with them on disk.
const (
	CodesInRAM  Residence = false
	CodesOnDisk Residence = true
)

// LoadQuantizer returns a segment that has only its quantiser.
//
// Files are read into anonymous memory, not mapped: that memory can have huge
// pages, and a file cut short later cannot fault the process.
func LoadQuantizer(files vfs.FS, dir string, m *Manifest, info *SegmentInfo) (*Segment, error) {
	shape := vector.Shape{Rows: info.Rows, Dim: m.Dim, Element: m.Element}
	s := &Segment{Metric: m.Metric, Layout: NewLayout(shape, info.Edges, info.Salt), Ladders: info.Ladders}
	if err := s.loadSections(files, dir, info.Quantizer, s.Quantizer.sections, func() error { return s.prepare(m.Dim) }); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// LoadSegment reads and checks everything of a segment but its blocks.
func LoadSegment(files vfs.FS, dir string, m *Manifest, info *SegmentInfo, codes Residence) (*Segment, error) {
	s, err := LoadQuantizer(files, dir, m, info)
	if err != nil {
		return nil, err
	}
	err = s.loadSections(files, dir, info.Lists, s.Lists.sections, func() error { return s.check(s.Coarse, info.Rows) })
	if err == nil {
		err = s.loadCodes(files, files.PathJoin(dir, info.Codes), codes)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Segment) loadSections(files vfs.FS, dir string, file File, sections func(*codec), check func() error) error {
	path := files.PathJoin(dir, file.Name)
	data, err := s.read(files, path, file.Size, 0)
	if err != nil {
		return err
	}
	c := codec{in: data}
	if checksum(data) != file.Checksum {
		c.err = errChecksum
	} else if sections(&c); c.err == nil {
		c.err = check()
	}
	if c.err != nil {
		return Corrupt(path, c.err)
	}
	return nil
}

func (s *Segment) codeFileBytes() int {
	return (s.Layout.Rows + simd.BlockRows - 1) / simd.BlockRows * simd.BlockBytes(s.Codebook.CodeBytes())
}

func (s *Segment) loadCodes(files vfs.FS, path string, codes Residence) (err error) {
	if codes == CodesOnDisk {
		s.codeFile, err = OpenFile(files, path, int64(s.codeFileBytes()))
	} else {
		s.codes, err = s.read(files, path, int64(s.codeFileBytes()), simd.ScanSlack)
	}
	if err != nil {
		return err
	}
	return parallel.For(context.Background(), parallel.Workers(s.NewCodeReader), len(s.Checksums), 1024, func(r *CodeReader, list, end int) error {
		for ; list < end && r.Err == nil; list++ {
			if r.checksum(s.Slots(uint32(list))) != s.Checksums[list] && r.Err == nil {
				return Corrupt(path, fmt.Errorf("list %d: %w", list, errChecksum))
			}
		}
		return r.Err
	})
}

// OpenFile opens a file that the manifest names and checks its size.
func OpenFile(files vfs.FS, path string, size int64) (vfs.File, error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, MissingIsCorrupt(path, err)
	}
	stat, err := file.Stat()
	if err == nil {
		err = CheckSize(path, stat.Size(), size)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// MissingIsCorrupt turns the error of opening a file that the manifest names
// into an ErrCorrupt if the file is not there.
func MissingIsCorrupt(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return Corrupt(path, fs.ErrNotExist)
	}
	return err
}

// read returns a whole file followed by slack zero bytes.
func (s *Segment) read(files vfs.FS, path string, size int64, slack int) (data []byte, err error) {
	file, err := OpenFile(files, path, size)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	memory, err := mmap.MapRegion(nil, int(size)+slack+1, mmap.COPY, mmap.ANON, 0) // never empty
	if err != nil {
		return nil, fmt.Errorf("%s: reserving %d bytes of memory: %w", path, size, err)
	}
	s.memory = append(s.memory, memory)
	preferHugePages(memory)
	const piece = 4 << 20
	return memory[:int(size)+slack], parallel.Each(context.Background(), int((size+piece-1)/piece), func(i int) error {
		if _, err := file.ReadAt(memory[i*piece:min((i+1)*piece, int(size))], int64(i)*piece); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}

// RAMBytes returns the memory that the segment holds.
func (s *Segment) RAMBytes() (total int64) {
	for _, memory := range s.memory {
		total += int64(len(memory))
	}
	return total
}

// Close frees the segment's memory.
func (s *Segment) Close() (err error) {
	for _, memory := range s.memory {
		err = errors.Join(err, memory.Unmap())
	}
	if s.codeFile != nil {
		err = errors.Join(err, s.codeFile.Close())
	}
	*s = Segment{}
	return err
}

// Write writes the quantiser's file, and returns its size and checksum.
func (q *Quantizer) Write(out io.Writer) (File, error) { return writeSections(out, q.sections) }

// Write writes the lists' file, and returns its size and checksum.
func (l *Lists) Write(out io.Writer) (File, error) { return writeSections(out, l.sections) }

func writeSections(out io.Writer, sections func(*codec)) (File, error) {
	sum := crc32.New(castagnoli)
	var size byteCount
	c := codec{out: io.MultiWriter(out, sum, &size)}
	sections(&c)
	return File{Size: int64(size), Checksum: sum.Sum32()}, c.err
}

type byteCount int64

func (n *byteCount) Write(data []byte) (int, error) {
	*n += byteCount(len(data))
	return len(data), nil
}
