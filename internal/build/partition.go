package build

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"example.com/diskann/internal/parallel"
	"example.com/diskann/internal/stream"
	"example.com/diskann/ivf"
	"example.com/diskann/simd"
)

// dealer appends rows to their buckets through a buffer for each.
type dealer struct {
	*builder
	bucketOf []uint32 // by list
	buffers  [][]byte
}

// partition assigns every row to its list and deals it into that list's bucket.
func (b *builder) partition(ctx context.Context) error {
	if err := b.folder.makeDir(b.scratchDir()); err != nil {
		return err
	}
	d := &dealer{builder: b, bucketOf: make([]uint32, len(b.state.Sizes))}
	// A resumed build keeps its buckets, whatever number its budget would now give.
	size := b.plan.bucketBuffer * min(b.plan.buckets, len(b.state.Buckets)) / len(b.state.Buckets)
	for i, bucket := range b.state.Buckets {
		d.buffers = append(d.buffers, make([]byte, 0, size))
		for list := bucket.FirstList; list < bucket.EndList; list++ {
			d.bucketOf[list] = uint32(i)
		}
	}
	return b.withModel(func(model *ivf.Model) error { return d.dealAll(ctx, parallel.Workers(model.NewAssigner)) })
}

func (d *dealer) dealAll(ctx context.Context, assigners []*ivf.Assigner) error {
	const step = 8 * simd.TileRows
	advance, hash := d.report("assign", d.state.Dealt, d.shape.Rows), xxhash.New()
	var lists []uint32
	err := stream.Batches(ctx, d.src, func(first int, rows simd.Rows) error {
		_, _ = hash.Write(rows.Data) // never fails
		if first < d.state.Dealt {
			return nil
		}
		if lists == nil {
			lists = make([]uint32, rows.Len())
		}
		assigned := parallel.InOrder(func(from int) error {
			to := min(from+step, rows.Len())
			return d.deal(uint32(first+from), rows.Slice(from, to), lists[from:to])
		})
		err := parallel.For(ctx, assigners, rows.Len(), step, func(a *ivf.Assigner, from, to int) error {
			a.Assign(lists[from:to], rows.Slice(from, to))
			return assigned(from/step, from)
		})
		if err != nil {
			return err
		}
		d.state.Dealt += rows.Len()
		advance(rows.Len())
		if !d.due() {
			return nil
		}
		if err := d.flush(ctx); err != nil {
			return err
		}
		return d.save()
	})
	if err != nil {
		return err
	}
	if hash.Sum64() != d.sample.hash {
		return fmt.Errorf("%w: the rows changed during the build", stream.ErrInvalid)
	}
	return d.flush(ctx)
}

func (d *dealer) deal(firstID uint32, rows simd.Rows, lists []uint32) error {
	size := d.shape.RowBytes()
	for i, list := range lists {
		number := d.bucketOf[list]
		buffer := d.buffers[number]
		if len(buffer)+recordHeaderBytes+size > cap(buffer) {
			if err := d.appendTo(int(number), buffer, false); err != nil {
				return err
			}
			buffer = buffer[:0]
		}
		buffer = binary.LittleEndian.AppendUint64(buffer, uint64(list)<<32|uint64(firstID+uint32(i)))
		d.buffers[number] = append(buffer, rows.Data[i*size:][:size]...)
		d.state.Sizes[list]++
	}
	return nil
}

// flush makes all that has been dealt durable.
func (d *dealer) flush(ctx context.Context) error {
	const together = 16 // syncs wait on the disk, not on a core
	err := parallel.For(ctx, make([]struct{}, together), len(d.buffers), 1, func(_ struct{}, i, _ int) error {
		records := d.buffers[i]
		d.buffers[i] = records[:0]
		return d.appendTo(i, records, true)
	})
	if err != nil {
		return err
	}
	return d.folder.sync(d.scratchDir())
}
