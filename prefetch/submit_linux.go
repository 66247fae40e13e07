package prefetch

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// address is how the kernel is told of a buffer. A queue's buffer is outside
// the Go heap, so it neither moves nor is collected during the read.
func address(buf []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(buf))))
}

// started turns the result of a submitting system call into that of engine.start.
func started(n int, errno unix.Errno) (int, error) {
	switch {
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, unix.EAGAIN
	default:
		return n, nil
	}
}
