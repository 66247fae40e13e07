package calibrate

import (
	"context"
	"slices"

	"example.com/diskann/internal/effort"
	"example.com/diskann/rerank"
)

// tryEdges has searches follow edges, and scan less, if that misses no more and costs less.
func (c *course) tryEdges(ctx context.Context) error {
	const recall, saving = 0.95, 0.1
	if c.part.Layout.Edges == 0 || c.part.Codes == nil { // edges lead to codes anywhere, which must be in RAM
		return nil
	}
	trials := slices.DeleteFunc(slices.Clone(c.trials), func(t trial) bool { return t.k > effort.MaxFollowK || t.truth.Count < t.k })
	measure := func() (missed int, cost float32, err error) {
		misses, works := make([]int, len(trials)), make([]rerank.Work, len(trials))
		err = c.each(ctx, trials, func(w *worker, i int) (err error) {
			misses[i], works[i], err = w.Missed(ctx, recall, effort.Judge)
			return err
		})
		prices := effort.PricesOf(c.part.Segment, false)
		for i, w := range works {
			blocks := int(float32(w.Pages+w.CacheHits) / c.part.Layout.MeanPages())
			missed, cost = missed+misses[i], cost+prices.Of(w.Lists, w.Codes, blocks)+prices.Edge*float32(w.Edges)
		}
		return missed, cost, err
	}
	allowed, least, err := measure()
	least *= 1 - saving
	rule, best := c.calibration.Rule, float32(0)
	for rule.Detour = 1.5; err == nil && rule.Detour < 10; rule.Detour *= 1.5 {
		var missed int
		var cost float32
		if missed, cost, err = measure(); missed > allowed {
			break
		}
		if cost < least {
			best, least = rule.Detour, cost
		}
	}
	rule.Detour = best
	return err
}
