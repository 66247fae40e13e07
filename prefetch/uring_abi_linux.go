package prefetch

// The constants and structures of <linux/io_uring.h> that reading needs.

const (
	uringSetupCoopTaskrun = 1 << 8 // Linux 5.19
	uringSetupTaskrunFlag = 1 << 9 // Linux 5.19

	uringOffsetRings   = 0
	uringOffsetEntries = 0x10000000

	uringOpReadFixed = 4
	uringOpRead      = 22

	uringEnterGetEvents = 1 << 0

	uringSQTaskrun         = 1 << 2
	uringCQEventfdDisabled = 1 << 0 // Linux 5.8

	uringRegisterBuffers = 0
	uringRegisterEventfd = 4
)

// uringParams is struct io_uring_params. The fields of sq and cq are offsets
// into the mapped rings.
type uringParams struct {
	sqEntries, cqEntries uint32
	flags                uint32
	_                    [7]uint32
	sq                   struct {
		head, tail uint32
		_          [2]uint32
		flags      uint32
		_          uint32
		array      uint32
		_          [3]uint32
	}
	cq struct {
		head, tail uint32
		_          [3]uint32
		entries    uint32
		flags      uint32
		_          [3]uint32
	}
}

// uringSubmission is struct io_uring_sqe.
type uringSubmission struct {
	opcode   uint8
	_        [3]uint8
	fd       int32
	offset   int64
	address  uint64
	length   uint32
	_        uint32
	userData uint64
	_        [3]uint64 // begins with the registered buffer's index, always 0
}

// uringCompletion is struct io_uring_cqe.
type uringCompletion struct {
	userData uint64
	result   int32
	_        uint32
}
