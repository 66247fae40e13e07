package build

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"example.com/diskann/internal/kmeans"
	"example.com/diskann/internal/parallel"
	"example.com/diskann/internal/topk"
	"example.com/diskann/ivf"
	"example.com/diskann/ondisk"
	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

// hubs is how many lists inner-product routing starts from.
const hubs = 64

// segmentWriter appends coded lists to the files of a segment.
type segmentWriter struct {
	blocks  *ondisk.BlockWriter
	codes   *ondisk.CodeWriter
	lists   ondisk.Lists
	longest topk.Heap
	slot    uint32
}

// layOut turns each bucket into codes and blocks, and deletes it.
func (b *builder) layOut(ctx context.Context) (err error) {
	layout := ondisk.NewLayout(b.shape, b.Edges, uint32(b.folder.build))
	blocks, err := b.folder.create("blocks", 1<<20)
	if err != nil {
		return err
	}
	defer func() { err = blocks.close(err, false) }() // synced after the sweep
	codes, err := b.folder.create("codes", 1<<20)
	if err != nil {
		return err
	}
	defer func() { err = codes.close(err, true) }()
	b.segment.Rows, b.segment.Edges, b.segment.Salt = layout.Rows, layout.Edges, layout.Salt
	b.segment.Blocks, b.segment.Codes = blocks.name, codes.name

	w := &segmentWriter{blocks: ondisk.NewBlockWriter(blocks, layout), codes: ondisk.NewCodeWriter(codes, b.CodeBytes, b.listEnds)}
	w.longest.Reset(hubs, math.MaxFloat32)
	encoders := parallel.Workers(func() *ivf.Encoder { return b.model.NewEncoder(layout.RowsPerBlock) })
	advance := b.phase("encode", b.shape.Rows)
	var loaded bucketRows
	for _, bucket := range b.buckets {
		if err := b.load(&loaded, bucket); err != nil {
			return err
		}
		members, lists := kmeans.GroupBy(loaded.lists, bucket.endList-bucket.firstList), make([]ivf.List, bucket.endList-bucket.firstList)
		err := parallel.For(ctx, encoders, len(lists), 1, func(e *ivf.Encoder, i, _ int) error {
			lists[i] = e.Encode(uint32(bucket.firstList+i), loaded.rows, members.Of(i), w.slot+uint32(members.Starts[i]))
			advance(len(lists[i].Rows))
			return nil
		})
		for i := 0; i < len(lists) && err == nil; i++ {
			err = b.appendList(w, &lists[i], &loaded)
		}
		if err != nil {
			return err
		}
	}
	return b.finishLists(w)
}

// bucketRows is a bucket in memory.
type bucketRows struct {
	ids, lists []uint32 // lists count from the bucket's first
	rows       simd.Rows
}

func (b *builder) load(into *bucketRows, from bucket) error {
	path := b.folder.path(from.name)
	file, err := b.FS.Open(path)
	if err != nil {
		return err
	}
	size := b.shape.RowBytes()
	into.ids, into.lists = into.ids[:0], into.lists[:0]
	into.rows = simd.Rows{Data: slices.Grow(into.rows.Data[:0], from.rows*size), Dim: b.shape.Dim, Element: b.shape.Element}
	reader, record := bufio.NewReaderSize(file, 1<<20), make([]byte, bucketHeaderBytes+size)
	for range from.rows {
		if _, err = io.ReadFull(reader, record); err != nil {
			err = fmt.Errorf("%s: %w", path, err)
			break
		}
		into.ids = append(into.ids, binary.LittleEndian.Uint32(record))
		into.lists = append(into.lists, binary.LittleEndian.Uint32(record[4:])-uint32(from.firstList))
		into.rows.Data = append(into.rows.Data, record[bucketHeaderBytes:]...)
	}
	return cmp.Or(err, file.Close(), b.FS.Remove(path))
}

func (b *builder) appendList(w *segmentWriter, list *ivf.List, from *bucketRows) error {
	if b.Metric == vector.InnerProduct {
		w.longest.Push(topk.NewKey(-list.Span, uint32(len(w.lists.Starts))))
		w.lists.Reach = append(w.lists.Reach, list.Reach)
	}
	w.lists.Starts = append(w.lists.Starts, uint32(len(w.lists.Bands)))
	w.lists.Bands = append(w.lists.Bands, list.Bands...)
	size := b.CodeBytes + 1
	for i, row := range list.Rows {
		id := from.ids[row]
		if query, ok := b.sample.queryAt[id]; ok {
			b.sample.queries[query].Slot = w.slot
		}
		w.slot++
		if err := cmp.Or(w.codes.Append(list.Codes[i*size:][:size]), w.blocks.Append(id, from.rows.Slice(int(row), int(row)+1).Data)); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) finishLists(w *segmentWriter) (err error) {
	w.lists.Starts = append(w.lists.Starts, uint32(len(w.lists.Bands)))
	w.lists.Bands = append(w.lists.Bands, ondisk.Band{First: w.slot})
	for _, key := range w.longest.Sorted() {
		w.lists.Hubs = append(w.lists.Hubs, key.Item())
	}
	if w.lists.Checksums, err = w.codes.Finish(); err != nil {
		return err
	}
	b.segment.Lists, err = b.folder.writeFile("lists", w.lists.Write)
	return err
}
