package ivf

import "example.com/diskann/ondisk"

// CodeSource supplies the code blocks of parts whose codes are on disk.
type CodeSource interface {
	// Expect says which blocks From will be asked for, after all those expected earlier.
	Expect(part int, first, end uint32)
	// From returns the codes from a block on, as simd.Scan takes them, and how many of
	// the wanted blocks that is. They are valid until the next call, and arbitrary after a failure.
	From(part, block, wanted int) (codes []byte, count int)
	// Err returns the first failure.
	Err() error
}

func (s *Scanner) expect(list uint32) {
	for p := range s.route.group.Parts {
		part := &s.route.group.Parts[p]
		for b := part.Starts[list]; part.Codes == nil && b < part.Starts[list+1]; b++ {
			if first, end, count := s.slotsToScan(part, int(b)); count > 0 {
				first, end = blocksOf(first, end)
				s.source.Expect(p, first, end)
			}
		}
	}
}

// blockingSource reads one segment's codes when they are asked for.
type blockingSource struct{ reader *ondisk.CodeReader }

func (blockingSource) Expect(int, uint32, uint32) {}
func (b blockingSource) Err() error               { return b.reader.Err }

func (b blockingSource) From(_, block, wanted int) ([]byte, int) { return b.reader.From(block, wanted) }

// NewSegmentScanner returns a scanner of one part, for a build.
func NewSegmentScanner(part Part) *Scanner {
	s := NewScanner(part.Quantizer, blockingSource{part.NewCodeReader()})
	s.Bind(new(NewGroup(part)))
	return s
}
