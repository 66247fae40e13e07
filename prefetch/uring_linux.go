package prefetch

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxPinnedBytes bounds the buffers that a Reader registers. A registered
// buffer spares the kernel pinning a page for each read, but is wholly resident.
const maxPinnedBytes = 8 << 20

// uringEngine is one io_uring instance. It is not SINGLE_ISSUER, because a
// goroutine moves between threads.
type uringEngine struct {
	reader   *Reader
	fd       int
	doorbell *doorbell
	opcode   uint8
	pinned   int64 // this ring's part of reader.pinnedBytes

	// Memory shared with the kernel, and views of it.
	ringMemory, entryMemory []byte
	sqHead, sqTail, sqFlags *atomic.Uint32
	cqHead, cqTail, cqFlags *atomic.Uint32
	submissions             []uringSubmission // a power of two of them
	completions             []uringCompletion // likewise
}

func newURingEngine(r *Reader, depth int, buffer []byte) (engine, error) {
	// A finished read is posted by "task work" on the thread that submitted it.
	// COOP_TASKRUN leaves that work until the thread next enters the kernel,
	// instead of interrupting it, though a sleeping thread is still woken.
	fd, params, err := uringSetup(depth, uringSetupCoopTaskrun|uringSetupTaskrunFlag)
	if errors.Is(err, unix.EINVAL) {
		fd, params, err = uringSetup(depth, 0)
	}
	if err != nil {
		return nil, err
	}
	e := &uringEngine{reader: r, fd: fd, opcode: uringOpRead}
	if err := e.attach(params); err != nil {
		return nil, errors.Join(err, e.close())
	}
	e.pin(buffer)
	return e, nil
}

func uringSetup(depth int, flags uint32) (int, *uringParams, error) {
	params := &uringParams{flags: flags}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, uintptr(depth), uintptr(unsafe.Pointer(params)), 0)
	if errno != 0 {
		return 0, nil, os.NewSyscallError("io_uring_setup", errno)
	}
	return int(fd), params, nil
}

// attach maps the rings and connects the doorbell.
func (e *uringEngine) attach(p *uringParams) (err error) {
	if p.cq.flags == 0 {
		return errors.New("the kernel is older than Linux 5.8")
	}
	// A sandbox may allow making a ring and still refuse its use.
	if _, errno := e.enter(0, 0); errno != 0 {
		return os.NewSyscallError("io_uring_enter", errno)
	}
	if err := e.mapRings(p); err != nil {
		return os.NewSyscallError("mmap", err)
	}
	if e.doorbell, err = newDoorbell(e.ready); err != nil {
		return err
	}
	e.cqFlags.Store(uringCQEventfdDisabled)
	return e.register(uringRegisterEventfd, unsafe.Pointer(&e.doorbell.fd))
}

func (e *uringEngine) mapRings(p *uringParams) (err error) {
	const access, sharing = unix.PROT_READ | unix.PROT_WRITE, unix.MAP_SHARED | unix.MAP_POPULATE
	ringBytes := max(p.sq.array+4*p.sqEntries, p.cq.entries+p.cqEntries*uint32(unsafe.Sizeof(uringCompletion{})))
	if e.ringMemory, err = unix.Mmap(e.fd, uringOffsetRings, int(ringBytes), access, sharing); err != nil {
		return err
	}
	entryBytes := p.sqEntries * uint32(unsafe.Sizeof(uringSubmission{}))
	if e.entryMemory, err = unix.Mmap(e.fd, uringOffsetEntries, int(entryBytes), access, sharing); err != nil {
		return err
	}

	word := func(offset uint32) *atomic.Uint32 { return &view[atomic.Uint32](e.ringMemory[offset:], 1)[0] }
	e.sqHead, e.sqTail, e.sqFlags = word(p.sq.head), word(p.sq.tail), word(p.sq.flags)
	e.cqHead, e.cqTail, e.cqFlags = word(p.cq.head), word(p.cq.tail), word(p.cq.flags)
	e.submissions = view[uringSubmission](e.entryMemory, int(p.sqEntries))
	e.completions = view[uringCompletion](e.ringMemory[p.cq.entries:], int(p.cqEntries))

	order := view[uint32](e.ringMemory[p.sq.array:], int(p.sqEntries))
	for i := range order {
		order[i] = uint32(i)
	}
	return nil
}

// pin registers buffer if there is room; otherwise reads stay plain. Half of
// RLIMIT_MEMLOCK is left alone, because some kernels charge the rings themselves
// to it, and a ring is worth more than a registered buffer.
func (e *uringEngine) pin(buffer []byte) {
	var limit unix.Rlimit
	if len(buffer) == 0 || unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil {
		return
	}
	size := int64(len(buffer))
	if e.reader.pinnedBytes.Load()+size > int64(min(maxPinnedBytes, limit.Cur/2)) {
		return
	}
	region := unix.Iovec{Base: &buffer[0]}
	region.SetLen(len(buffer))
	if e.register(uringRegisterBuffers, unsafe.Pointer(&region)) == nil {
		e.opcode, e.pinned = uringOpReadFixed, size
		e.reader.pinnedBytes.Add(size)
	}
}

func (e *uringEngine) register(opcode uintptr, argument unsafe.Pointer) error {
	for {
		_, _, errno := unix.Syscall6(unix.SYS_IO_URING_REGISTER, uintptr(e.fd), opcode, uintptr(argument), 1, 0, 0)
		if errno == 0 {
			return nil
		}
		if errno != unix.EINTR {
			return os.NewSyscallError("io_uring_register", errno)
		}
	}
}

// enter never asks to wait, so it need not tell the scheduler.
func (e *uringEngine) enter(submit int, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_IO_URING_ENTER, uintptr(e.fd), uintptr(submit), 0, flags, 0, 0)
	return int(n), errno
}

func (e *uringEngine) start(reads []*read) (int, error) {
	// The kernel looks at this ring only during enter, so writing from its head
	// safely replaces whatever a partial submit left behind.
	tail, mask := e.sqHead.Load(), uint32(len(e.submissions)-1)
	for _, r := range reads {
		e.submissions[tail&mask] = uringSubmission{
			opcode:   e.opcode,
			fd:       int32(r.file.fd),
			offset:   r.offset,
			address:  address(r.buf),
			length:   uint32(len(r.buf)),
			userData: uint64(r.index),
		}
		tail++
	}
	e.sqTail.Store(tail)
	return started(e.enter(len(reads), 0))
}

func (e *uringEngine) ready() bool {
	if e.sqFlags.Load()&uringSQTaskrun != 0 {
		// Any entry to the kernel runs this thread's task work, even one that fails.
		_, _ = e.enter(0, uringEnterGetEvents)
	}
	return e.cqHead.Load() != e.cqTail.Load()
}

func (e *uringEngine) collect(outcomes []outcome) []outcome {
	if !e.ready() {
		return outcomes
	}
	tail, mask := e.cqTail.Load(), uint32(len(e.completions)-1)
	for head := e.cqHead.Load(); head != tail; head++ {
		c := &e.completions[head&mask]
		outcomes = append(outcomes, outcome{index: uint32(c.userData), result: int(c.result)})
	}
	e.cqHead.Store(tail)
	return outcomes
}

// park enables the eventfd only while it waits. Otherwise every completion
// would wake whichever idle thread is in the poller.
func (e *uringEngine) park() error {
	e.cqFlags.Store(0)
	defer e.cqFlags.Store(uringCQEventfdDisabled)
	return e.doorbell.wait()
}

func (e *uringEngine) spinnable() bool { return true }

// close also frees a partly attached engine.
func (e *uringEngine) close() error {
	e.reader.pinnedBytes.Add(-e.pinned)
	err := errors.Join(unmapMemory(e.entryMemory), unmapMemory(e.ringMemory), unix.Close(e.fd))
	if e.doorbell != nil {
		err = errors.Join(err, e.doorbell.close())
	}
	return err
}
