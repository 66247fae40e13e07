package vecfile

import "fmt"

// Size is how many neighbours of how many queries a [Neighbors] holds.
type Size struct{ Queries, K int }

// Size returns the size of n.
func (n Neighbors) Size() Size { return Size{n.Queries(), n.K} }

// Covers returns an error unless ground truth of this size can judge results of the size found.
func (s Size) Covers(found Size) error {
	if s.Queries < found.Queries {
		return fmt.Errorf("the truth has %d queries, but %d were searched", s.Queries, found.Queries)
	}
	if s.K < found.K {
		return fmt.Errorf("the truth has %d neighbours a query, but recall@%d needs %d", s.K, found.K, found.K)
	}
	return nil
}

// Recall returns recall@k of found, where k is found.K.
//
// Strict recall counts the ids among the truth's first k. Counting ties adds,
// as big-ann-benchmarks does, those that the truth lists further on at the same
// distance as its k-th; without distances the two are equal. With nothing to
// find, both are 1.
func Recall(truth, found Neighbors) (strict, withTies float64, err error) {
	k := found.K
	if err := truth.Size().Covers(found.Size()); err != nil {
		return 0, 0, err
	}
	if len(found.IDs) == 0 {
		return 1, 1, nil
	}
	var hits, tiedHits int
	returned := make(map[uint32]bool, k)
	for query := range found.Queries() {
		clear(returned)
		for _, id := range found.IDs[query*k:][:k] {
			returned[id] = true
		}
		for rank, id := range truth.acceptable(query, k) {
			if returned[id] && rank < k {
				hits++
			} else if returned[id] {
				tiedHits++
			}
			delete(returned, id)
		}
	}
	total := float64(len(found.IDs))
	return float64(hits) / total, float64(hits+tiedHits) / total, nil
}

// acceptable returns a query's first k ids and those that tie with the k-th.
func (n Neighbors) acceptable(query, k int) []uint32 {
	start, end := query*n.K, k
	for n.Distances != nil && end < n.K && n.Distances[start+end] == n.Distances[start+k-1] {
		end++
	}
	return n.IDs[start:][:end]
}
