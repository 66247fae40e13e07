// Package arrowfile lets [example.com/diskann.Files] read Arrow IPC files and streams,
// which Feather, polars and Hugging Face datasets write. Import it for that effect:
//
//	import _ "example.com/diskann/arrowfile"
//
// It stands apart so that other programs need not link Arrow's library.
package arrowfile

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/edsrzf/mmap-go"
	"golang.org/x/sys/unix"

	"example.com/diskann/internal/vecfile"
)

func init() { vecfile.Arrow = open }

const (
	// windowBytes is how much is read from a mapped file before its pages are given back.
	windowBytes = 2 << 20
	// mappedBytes allows for the pages that the kernel maps around those of each column.
	mappedBytes = 2 << 20
	// maxBufferBytes keeps a damaged length from ending the process.
	maxBufferBytes = 16 << 30
)

// reader holds one record batch at a time. A file, unlike a stream, is
// mapped, so that a batch that is not compressed need not fit in memory.
type reader struct {
	batches interface {
		Read() (arrow.RecordBatch, error)
	}
	mapped    mmap.MMap
	touched   int // bytes, since the pages were last given back
	allocator allocator

	batch        arrow.RecordBatch // which the next read frees
	at, row      int               // in the batch, and in the file
	largestBatch int64             // of the bytes allocated for one
	dictionaries int64             // the bytes allocated before the first
}

func open(content io.Reader) (_ vecfile.RowReader, err error) {
	r, buffered := &reader{row: -1}, bufio.NewReader(content)
	defer func() {
		if err != nil {
			_ = r.Close()
		}
	}()
	defer reportPanic(&err)
	options := []ipc.Option{ipc.WithAllocator(&r.allocator), ipc.WithBodySizeLimit(maxBufferBytes)}
	magic, _ := buffered.Peek(len(ipc.Magic)) // an error comes again with the reading
	switch file, isFile := content.(*os.File); {
	case !bytes.Equal(magic, ipc.Magic):
		r.batches, err = ipc.NewReader(checkStreamSchema(buffered), options...)
	case !isFile:
		return nil, vecfile.ErrNotInOrder
	default:
		if r.mapped, err = mmap.Map(file, mmap.RDONLY, 0); err != nil {
			return nil, err
		}
		checkFileSchema(r.mapped)
		r.batches, err = ipc.NewMappedFileReader(r.mapped, options...)
	}
	if err != nil {
		return nil, damaged(err)
	}
	r.dictionaries = r.allocator.bytes
	return r, nil
}

func (r *reader) Close() error {
	r.batches, r.batch = nil, nil
	if r.mapped == nil {
		return nil
	}
	return r.mapped.Unmap()
}

func (r *reader) Next() (err error) {
	defer reportPanic(&err)
	r.at, r.row = r.at+1, r.row+1
	for r.batch == nil || r.at >= int(r.batch.NumRows()) {
		r.allocator.bytes = 0
		if r.batch, err = r.batches.Read(); err == io.EOF { //nolint:errorlint // an EOF within a batch is wrapped
			return err
		} else if err != nil {
			return damaged(err)
		}
		r.at, r.largestBatch, r.touched = 0, max(r.largestBatch, r.allocator.bytes), windowBytes
	}
	if r.touched < windowBytes || r.mapped == nil {
		return nil
	}
	r.touched = 0
	return unix.Madvise(r.mapped, unix.MADV_DONTNEED)
}

func (r *reader) Place() string { return fmt.Sprint("row ", r.row) }

// Survey counts a batch three times: as stored, as decompressed or copied, and as the garbage of the one before.
func (r *reader) Survey(int) int64 {
	return r.dictionaries + 3*r.largestBatch + windowBytes + mappedBytes*r.batch.NumCols()
}

func (r *reader) Columns() (columns []vecfile.Column, err error) {
	for _, field := range r.batch.Schema().Fields() {
		columns = append(columns, describe(field))
	}
	return columns, nil
}

func (r *reader) AppendVector(elements []byte, column int) (grown []byte, err error) {
	defer reportPanic(&err)
	grown, err = appendVector(elements, r.batch.Column(column), r.at)
	r.touched += 2 * (len(grown) - len(elements)) // as float64 would be
	return grown, err
}

func (r *reader) AppendJSON(text []byte, column int, isID bool) (grown []byte, err error) {
	defer reportPanic(&err)
	extension, _ := r.batch.Schema().Field(column).Metadata.GetValue(ipc.ExtensionTypeKeyName)
	if isID {
		extension = uuidExtension
	}
	grown, err = appendJSON(text, r.batch.Column(column), r.at, extension)
	r.touched += 8 + len(grown) - len(text)
	if err != nil {
		err = fmt.Errorf("column %q %w", r.batch.ColumnName(column), err)
	}
	return grown, err
}

// allocator counts what the library takes.
type allocator struct {
	memory.GoAllocator
	bytes int64
}

func (a *allocator) Allocate(size int) []byte {
	a.count(size)
	return a.GoAllocator.Allocate(size)
}

func (a *allocator) Reallocate(size int, old []byte) []byte {
	a.count(size)
	return a.GoAllocator.Reallocate(size, old)
}

func (a *allocator) count(size int) {
	if size > maxBufferBytes {
		panic("a buffer's length is out of range")
	}
	a.bytes += int64(size)
}

// damaged quotes the cause, which may hold bytes of the file.
func damaged(cause any) error {
	return fmt.Errorf("is damaged or not an Arrow file: %q", fmt.Sprint(cause))
}

// reportPanic is deferred around the library, which trusts a file's offsets.
func reportPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(cause)
	}
}
