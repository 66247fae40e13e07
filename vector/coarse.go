package vector

// Coarse says how rows are divided into lists.
type Coarse uint8

// The coarse quantisers.
const (
	// Flat gives each list a k-means centroid of its own.
	Flat Coarse = iota
	// MultiIndex makes a list of each pair of centroids from two half-space codebooks.
	MultiIndex
)

var coarseNames = []string{"flat", "imi"}

func (c Coarse) String() string { return nameOf(coarseNames, c) }

// MarshalText implements encoding.TextMarshaler.
func (c Coarse) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Coarse) UnmarshalText(text []byte) error {
	return parseName(c, coarseNames, "coarse quantiser", text)
}
