package build

import (
	"context"
	"encoding/binary"
	"fmt"

	"example.com/diskann/internal/parallel"
	"example.com/diskann/internal/stream"
	"example.com/diskann/ivf"
	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

// A bucket is a scratch file with the rows of a range of lists, in input order:
//
//	┌ id: uint32 ┬ list: uint32 ┬ the row ┐ …
type bucket struct {
	firstList, endList int
	name               string
	rows               int
}

const (
	bucketHeaderBytes = 8
	bucketBytes       = 32 << 20
	maxBuckets        = 512 // each is an open file while rows are dealt
)

// planBuckets cuts the lists into ranges of about equal size, going by their share of the sample.
func planBuckets(sampled []int, shape vector.Shape) (buckets []bucket) {
	count := min(maxBuckets, 1+shape.Rows*(shape.RowBytes()+bucketHeaderBytes)/bucketBytes)
	total := 0
	for _, size := range sampled {
		total += size
	}
	first, sum := 0, 0
	for list, size := range sampled {
		if sum += size; sum*count > total*(len(buckets)+1) || list == len(sampled)-1 {
			buckets, first = append(buckets, bucket{firstList: first, endList: list + 1}), list+1
		}
	}
	return buckets
}

// partition assigns every row to its list and deals it into that list's bucket.
func (b *builder) partition(ctx context.Context) (err error) {
	sizes := make([]uint32, b.model.Centroids.Len())
	outputs, bucketOf := make([]*output, len(b.buckets)), make([]uint16, len(sizes))
	for i := range b.buckets {
		if outputs[i], err = b.folder.create(fmt.Sprint("scratch", i), 256<<10); err != nil {
			return err
		}
		defer func() { err = outputs[i].close(err, false) }()
		b.buckets[i].name = outputs[i].name
		for list := b.buckets[i].firstList; list < b.buckets[i].endList; list++ {
			bucketOf[list] = uint16(i)
		}
	}

	advance, assigners := b.phase("assign", b.shape.Rows), parallel.Workers(b.model.NewAssigner)
	var lists []uint32
	err = stream.Batches(ctx, b.src, func(first int, rows simd.Rows) error {
		if lists == nil {
			lists = make([]uint32, rows.Len())
		}
		err := parallel.For(ctx, assigners, rows.Len(), 8*simd.TileRows, func(a *ivf.Assigner, from, to int) error {
			a.Assign(lists[from:to], rows.Slice(from, to))
			return nil
		})
		for i := 0; i < rows.Len() && err == nil; i++ {
			at := bucketOf[lists[i]]
			sizes[lists[i]]++
			b.buckets[at].rows++
			record := binary.LittleEndian.AppendUint32(outputs[at].AvailableBuffer(), uint32(first+i))
			record = binary.LittleEndian.AppendUint32(record, lists[i])
			_, err = outputs[at].Write(append(record, rows.Slice(i, i+1).Data...))
		}
		advance(rows.Len())
		return err
	})
	for list := 1; list < len(sizes); list++ {
		sizes[list] += sizes[list-1]
	}
	b.listEnds = sizes
	return err
}
