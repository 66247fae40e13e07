package ivf

import (
	"cmp"
	"context"
	"math"
)

// Around visits the slots of about so many rows of a part that lie nearest to a point, as their codes show them.
func Around(ctx context.Context, part Part, point []float32, count int, visit func(slot uint32)) error {
	const thoroughness = 3
	s := NewSegmentScanner(part)
	s.Start(point, Goal{K: count, Radius: math.MaxFloat32})
	s.Extend(1 + thoroughness*count*part.Coarse.Lists()/part.Layout.Rows)
	for s.Probe() {
		s.Candidates = s.Candidates[:0]
	}
	for _, key := range s.best.Keys() {
		visit(key.Item())
	}
	return cmp.Or(s.Err(), ctx.Err())
}
