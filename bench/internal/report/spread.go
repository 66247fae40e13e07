package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
)

// Spread sums up one figure over the rounds.
type Spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

// SpreadOf sums up at least one value.
func SpreadOf(values []float64) Spread {
	sorted := slices.Sorted(slices.Values(values))
	n := len(sorted)
	return Spread{Median: (sorted[(n-1)/2] + sorted[n/2]) / 2, Min: sorted[0], Max: sorted[n-1]}
}

// RatioOf divides round by round, which cancels the machine's drift between rounds.
func RatioOf(numerators, denominators []float64) Spread {
	ratios := make([]float64, len(numerators))
	for round := range ratios {
		ratios[round] = numerators[round] / denominators[round]
	}
	return SpreadOf(ratios)
}

// String formats a spread of ratios.
func (s Spread) String() string { return fmt.Sprintf("%.2f× (%.2f–%.2f)", s.Median, s.Min, s.Max) }

func whole(x float64) string { return humanize.Comma(int64(math.Round(x))) }

func megabytes(bytes int64) string { return fmt.Sprintf("%.1f", float64(bytes)/1e6) }
