package prefetch

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// PageSize is the alignment of every read's offset, length and buffer.
const PageSize = 4096

// mapMemory returns zeroed, page-aligned memory outside the Go heap, resident
// only where it is touched. The caller frees it with unmapMemory.
func mapMemory(size int) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("map %d bytes: %w", size, err)
	}
	avoidHugePages(memory)
	return memory, nil
}

func unmapMemory(memory []byte) error {
	if memory == nil {
		return nil
	}
	return unix.Munmap(memory)
}

// view returns the start of memory as n values of a type that holds no pointers.
func view[T any](memory []byte, n int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), n)
}
