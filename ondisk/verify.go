package ondisk

import (
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Verify reads every byte of the index in dir. It checks all checksums, that each
// row number stands once, and that edges lead to slots.
func Verify(ctx context.Context, files vfs.FS, dir string) error {
	return WithManifest(files, dir, func(m *Manifest) error { return m.verify(ctx, files, dir) })
}

func (m *Manifest) verify(ctx context.Context, files vfs.FS, dir string) error {
	for i := range m.Segments {
		segment, err := LoadSegment(files, dir, m, &m.Segments[i], CodesOnDisk)
		if err != nil {
			return err
		}
		layout := segment.Layout
		if err := errors.Join(segment.Close(), layout.verify(ctx, files, files.PathJoin(dir, m.Segments[i].Blocks))); err != nil {
			return err
		}
	}
	return nil
}

func (l *Layout) verify(ctx context.Context, files vfs.FS, path string) error {
	file, err := OpenFile(files, path, l.Offset(l.Blocks()))
	if err != nil {
		return err
	}
	seen := make([]uint64, (l.Rows+63)/64)
	err = l.Sweep(file, path, 0, func(data []byte, number int) error {
		for ; len(data) > 0; data, number = data[l.BlockBytes:], number+1 {
			if err := l.Check(path, data, number); err != nil {
				return err
			}
			block := l.View(data, number)
			for row, id := range block.IDs {
				if int(id) >= l.Rows || seen[id/64]>>(id%64)&1 != 0 {
					return Corrupt(path, fmt.Errorf("block %d: id %d is repeated or out of range", number, id))
				}
				seen[id/64] |= 1 << (id % 64)
				for _, slot := range block.Edges(row) {
					if slot != NoEdge && int(slot) >= l.Rows {
						return Corrupt(path, fmt.Errorf("block %d: an edge leads to slot %d of %d", number, slot, l.Rows))
					}
				}
			}
		}
		return ctx.Err()
	})
	return errors.Join(err, file.Close())
}
