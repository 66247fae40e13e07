package prefetch

import (
	"bytes"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
)

func newTestCache(t testing.TB, capacityBytes int64, blockBytes int) *Cache {
	t.Helper()
	c, err := NewCache(capacityBytes, blockBytes)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func TestCacheReturnsWhatWasPut(t *testing.T) {
	c, got := newTestCache(t, 1<<20, PageSize), make([]byte, PageSize)
	for _, key := range []uint64{0, 1, 1 << 32, math.MaxUint64} {
		if c.Get(key, got) {
			t.Errorf("key %d was there before Put", key)
		}
		want := pattern(int64(key), PageSize)
		c.Put(key, want)
		if !c.Get(key, got) || !bytes.Equal(got, want) {
			t.Errorf("key %d is absent or wrong", key)
		}
	}
	must(t, c.Close())
	if c.Get(1, got) || c.Bytes() != 0 {
		t.Error("a closed cache holds something")
	}
}

func TestCacheStaysWithinCapacity(t *testing.T) {
	for _, blockBytes := range []int{PageSize, 5 * PageSize} {
		for _, capacity := range []int64{0, 1, PageSize, 33280, 100_000, 1 << 20, 10_000_001} {
			c, block := newTestCache(t, capacity, blockBytes), make([]byte, blockBytes)
			held := int64(0)
			for key := range uint64(10_000) {
				c.Put(key, block)
			}
			for key := range uint64(10_000) {
				if c.Get(key, block) {
					held += int64(blockBytes)
				}
			}
			if held > c.Bytes() || c.Bytes() > capacity || held < capacity*9/10-int64(cacheWays*blockBytes) {
				t.Errorf("capacity %d: takes %d bytes and holds %d", capacity, c.Bytes(), held)
			}
		}
	}
	for _, size := range [][2]int{{-1, PageSize}, {1 << 20, 0}} {
		if _, err := NewCache(int64(size[0]), size[1]); err == nil {
			t.Errorf("NewCache(%d, %d) succeeded", size[0], size[1])
		}
	}
}

// replay uses the cache as a search does, and returns the shares of uses that
// hit, and that missed and were copied in.
func replay(c *Cache, uses int, nextKey func() uint64) (hits, copies float64) {
	block := make([]byte, c.blockBytes)
	for range uses {
		key := nextKey()
		if c.Get(key, block) {
			hits++
			continue
		}
		c.Put(key, block)
		if index, _ := c.locate(key); c.sets[index].find(key) >= 0 {
			copies++
		}
	}
	return hits / float64(uses), copies / float64(uses)
}

func TestCacheKeepsTheHottestBlocks(t *testing.T) {
	c, random := newTestCache(t, 128<<10, 64), rand.New(rand.NewPCG(1, 2))
	blocks := uint64(len(c.sets) * cacheWays)
	// A fifth of the uses go to a hot set of half the cache's size, the rest to
	// a file of 50 times its size. LRU would hit about 7% of the time.
	for _, hotStart := range []uint64{1 << 40, 1 << 41} { // the hot set moves
		nextKey := func() uint64 {
			if random.IntN(5) == 0 {
				return hotStart + random.Uint64N(blocks/2)
			}
			return random.Uint64N(50 * blocks)
		}
		replay(c, 100_000, nextKey)
		hits, copies := replay(c, 100_000, nextKey)
		t.Logf("%.3f of uses hit and %.3f were copied in", hits, copies)
		if hits < 0.19 || copies > 0.05 {
			t.Error("want at least 0.19 and at most 0.05")
		}
	}
}

func TestCacheNeverTearsABlock(t *testing.T) {
	c := newTestCache(t, 100_000, PageSize)
	var running sync.WaitGroup
	for range 8 {
		running.Go(func() {
			block := make([]byte, PageSize)
			for i := range 5_000 {
				key := int64(i/100) + rand.Int64N(32) // drifts, to keep blocks changing places
				if !c.Get(uint64(key), block) {
					c.Put(uint64(key), pattern(key*PageSize, PageSize))
				} else if !holdsPattern(block, key*PageSize) {
					t.Errorf("wrong bytes for key %d", key)
					return
				}
			}
		})
	}
	running.Wait()
}

func TestCacheDoesNotAllocate(t *testing.T) {
	c, block, key := newTestCache(t, 1<<20, PageSize), make([]byte, PageSize), uint64(0)
	allocations := testing.AllocsPerRun(1000, func() {
		key++
		c.Get(key, block)
		c.Put(key, block)
		c.Get(key, block)
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
