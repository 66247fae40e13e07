package prefetch

import (
	"encoding/binary"
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// recheckPeriod bounds the cost of a lost signal. Some kernels have no memory
// barrier between posting an io_uring completion and checking whether the eventfd
// is enabled, so one posted just as a queue parks could go unnoticed by both.
const recheckPeriod = 50 * time.Millisecond

// doorbell parks a goroutine on the runtime's network poller until the kernel
// signals an eventfd. The poller is edge-triggered and every signal is an edge,
// so the eventfd's counter is never read, which saves a system call a wait.
type doorbell struct {
	fd    int32
	file  *os.File
	conn  syscall.RawConn
	ready func(uintptr) bool // made once, so that wait does not allocate
}

func newDoorbell(ready func() bool) (*doorbell, error) {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	d := &doorbell{
		fd:    int32(fd),
		file:  os.NewFile(uintptr(fd), "eventfd"),
		ready: func(uintptr) bool { return ready() },
	}
	// NewFile hides a failure to join the poller; setting a deadline reveals it.
	if err = d.scheduleRecheck(); err == nil {
		d.conn, err = d.file.SyscallConn()
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

// wait returns once ready is true, checking it at once and after each signal.
func (d *doorbell) wait() error {
	for {
		if err := d.conn.Read(d.ready); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if err := d.scheduleRecheck(); err != nil {
			return err
		}
	}
}

// scheduleRecheck runs only when the last deadline has passed, not once a wait.
func (d *doorbell) scheduleRecheck() error {
	return d.file.SetReadDeadline(time.Now().Add(recheckPeriod))
}

var eventfdIncrement = binary.NativeEndian.AppendUint64(nil, 1)

// ring signals the eventfd as the kernel would. It may run at any time.
func (d *doorbell) ring() {
	_, _ = d.file.Write(eventfdIncrement) // fails only after close, when nobody waits
}

func (d *doorbell) close() error { return d.file.Close() }
