package build

import (
	"runtime"
	"runtime/debug"
	"sync"
)

// heapLimit is one build's share of the runtime's soft memory limit. A plan bounds
// what a build holds; without the limit its garbage could come to as much again.
type heapLimit struct{ budget, share int64 }

// limits is the state of all builds in the process.
var limits struct {
	sync.Mutex
	builds   int
	before   int64 // the limit to restore
	inUse    int64 // what the program held when the first of them began
	combined int64
}

func limitHeap(budget int64) *heapLimit {
	limits.Lock()
	if limits.builds++; limits.builds == 1 {
		debug.FreeOSMemory() // garbage from before would otherwise raise the limit
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		limits.before, limits.inUse = debug.SetMemoryLimit(-1), int64(stats.Sys-stats.HeapReleased)
	}
	limits.Unlock()
	h := &heapLimit{budget: budget}
	h.setAside(0)
	return h
}

// setAside says how much of the budget is in use outside the Go heap.
func (h *heapLimit) setAside(bytes int64) { h.setShare(usableBytes(h.budget)+h.budget/16-bytes, 0) }

func (h *heapLimit) release() { h.setShare(0, 1) }

func (h *heapLimit) setShare(share int64, ended int) {
	limits.Lock()
	defer limits.Unlock()
	limits.combined, h.share = limits.combined-h.share+share, share
	limit := limits.before
	if limits.builds -= ended; limits.builds > 0 {
		limit = min(limit, limits.inUse+limits.combined)
	}
	debug.SetMemoryLimit(limit)
}
