package prefetch

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// inChild runs test in a process of its own, so that it may restrict itself for
// good. The test is skipped on a host that refuses some backend already.
func inChild(t *testing.T, test func()) {
	t.Helper()
	const marker = "PREFETCH_TEST_CHILD"
	if os.Getenv(marker) != "" {
		test()
		return
	}
	for _, b := range backends {
		newFixture(t, b.name)
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=2m",
		"-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	child.Env = append(os.Environ(), marker+"=1", "GORACE=atexit_sleep_ms=0")
	output, err := child.CombinedOutput()
	switch {
	case err == nil && strings.Contains(string(output), "--- SKIP"):
		t.Skipf("%s", output)
	case err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()):
		t.Fatalf("%v\n%s", err, output)
	}
}

// refuse makes a system call fail in every thread, as a container's seccomp
// profile does. If flags is not 0, only calls whose third argument has one fail.
func refuse(t *testing.T, call, flags uint32, errno syscall.Errno) {
	t.Helper()
	const (
		load                        = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		callOffset, argumentsOffset = 0, 16 // in struct seccomp_data
	)
	var flagCheck []unix.SockFilter
	if flags != 0 {
		flagCheck = []unix.SockFilter{
			{Code: load, K: argumentsOffset + 2*8},
			{Code: unix.BPF_JMP | unix.BPF_JSET, K: flags, Jf: 1},
		}
	}
	filter := []unix.SockFilter{
		{Code: load, K: callOffset},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: uint8(len(flagCheck) + 1)},
	}
	filter = append(filter, flagCheck...)
	filter = append(filter,
		unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Skip("seccomp: ", errno)
	}
}

func (f *fixture) wantLogLines(want int) {
	f.t.Helper()
	if got := strings.Count(f.log.String(), "\n"); got != want {
		f.t.Errorf("logged %d lines, want %d:\n%s", got, want, &f.log)
	}
}

// directFile skips the test on a file system without direct I/O, which would
// add a log line of its own.
func (f *fixture) directFile() *File {
	f.t.Helper()
	file := f.patternFile()
	if !file.Direct() {
		f.t.Skip("the temporary folder refuses direct I/O")
	}
	return file
}

func TestRefusedBackends(t *testing.T) {
	for _, c := range []struct {
		name  string
		calls []uint32
		errno syscall.Errno
		want  string
	}{
		{"ring_EPERM", []uint32{unix.SYS_IO_URING_SETUP}, unix.EPERM, "aio"},
		{"ring_ENOSYS", []uint32{unix.SYS_IO_URING_SETUP}, unix.ENOSYS, "aio"},
		{"ring_enter", []uint32{unix.SYS_IO_URING_ENTER}, unix.EPERM, "aio"},
		{"ring_register", []uint32{unix.SYS_IO_URING_REGISTER}, unix.EPERM, "aio"},
		{"both_EPERM", []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_IO_SETUP}, unix.EPERM, "pread"},
		{"both_ENOSYS", []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_IO_SETUP}, unix.ENOSYS, "pread"},
		{"both_submits", []uint32{unix.SYS_IO_URING_ENTER, unix.SYS_IO_SUBMIT}, unix.EPERM, "pread"},
	} {
		t.Run(c.name, func(t *testing.T) {
			inChild(t, func() {
				for _, call := range c.calls {
					refuse(t, call, 0, c.errno)
				}
				f := newFixture(t, "")
				if f.Backend() != c.want {
					t.Errorf("chose %s, want %s", f.Backend(), c.want)
				}
				queryAll(t, f.queues(8, testDepth), f.directFile(), 4)
				f.wantLogLines(1)
				if _, err := NewReader(Options{Backend: "io_uring"}); !errors.Is(err, c.errno) {
					t.Errorf("asking for io_uring: got %v, want %v", err, c.errno)
				}
			})
		})
	}
}

func TestLaterQueuesFallBack(t *testing.T) {
	inChild(t, func() {
		f := newFixture(t, "")
		queues := f.queues(2, testDepth)
		refuse(t, unix.SYS_IO_URING_SETUP, 0, unix.ENOMEM)
		queues = append(queues, f.queues(2, testDepth)...)
		refuse(t, unix.SYS_IO_SETUP, 0, unix.EAGAIN) // as when aio-max-nr is reached
		queues = append(queues, f.queues(2, testDepth)...)
		for i, q := range queues {
			if want := backends[i/2].name; q.Backend() != want {
				t.Errorf("queue %d uses %s, want %s", i, q.Backend(), want)
			}
		}
		queryAll(t, queues, f.directFile(), 4)
		f.wantLogLines(1)
	})
}

// lowerLimit lowers a soft resource limit until the test ends.
func lowerLimit(t *testing.T, resource int, value uint64) {
	t.Helper()
	var old unix.Rlimit
	must(t, unix.Getrlimit(resource, &old))
	if old.Max < value {
		t.Skipf("the hard limit is only %d", old.Max)
	}
	must(t, unix.Setrlimit(resource, &unix.Rlimit{Cur: value, Max: old.Max}))
	t.Cleanup(func() { must(t, unix.Setrlimit(resource, &old)) })
}

func TestOutOfDescriptors(t *testing.T) {
	inChild(t, func() {
		f := newFixture(t, "")
		file := f.directFile()
		lowerLimit(t, unix.RLIMIT_NOFILE, 32)
		queues := f.queues(32, testDepth)
		if first, last := queues[0].Backend(), queues[31].Backend(); first != "io_uring" || last != "pread" {
			t.Errorf("queues use %s to %s, want io_uring to pread", first, last)
		}
		queryAll(t, queues, file, 2)
		f.wantLogLines(1)
		must(t, f.Close())
	})
}

func TestDirectIORefused(t *testing.T) {
	inChild(t, func() {
		refuse(t, unix.SYS_OPENAT, unix.O_DIRECT, unix.EINVAL)
		forEachBackend(t, func(t *testing.T, f *fixture) {
			for range 2 {
				file := f.patternFile()
				if file.Direct() {
					t.Error("the file claims to be direct")
				}
				queryAll(t, f.queues(8, testDepth), file, 4)
			}
			f.wantLogLines(1)
		})
	})
}

// becomePlainUser gives up root, which is exempt from RLIMIT_MEMLOCK, until the test ends.
func becomePlainUser(t *testing.T) {
	t.Helper()
	const nobody = 65534
	if os.Geteuid() != 0 {
		return
	}
	if err := syscall.Setresuid(nobody, nobody, 0); err != nil {
		t.Skip("setresuid: ", err)
	}
	t.Cleanup(func() { must(t, syscall.Setresuid(0, 0, 0)) })
}

func TestLockedMemoryLimit(t *testing.T) {
	for name, limit := range map[string]uint64{"8MiB": 8 << 20, "64KiB": 64 << 10, "none": 0} {
		t.Run(name, func(t *testing.T) {
			inChild(t, func() {
				file := newFixture(t, "pread").directFile()
				lowerLimit(t, unix.RLIMIT_MEMLOCK, limit)
				becomePlainUser(t)
				f := newFixture(t, "")
				queues := f.queues(64, 64) // 16 MiB of buffers
				queryAll(t, queues, file, 2)
				if pinned := f.pinnedBytes.Load(); pinned > int64(limit) {
					t.Errorf("%d bytes are pinned", pinned)
				}
				// Whether rings count against the limit depends on the kernel.
				lines := 0
				for _, q := range queues {
					if q.Backend() != "io_uring" {
						lines = 1
					}
				}
				t.Logf("%d bytes pinned; the last queue uses %s", f.pinnedBytes.Load(), queues[63].Backend())
				f.wantLogLines(lines)
			})
		})
	}
}

// Other processes of the same user can take the room that the limit promises.
func TestBufferRegistrationRefused(t *testing.T) {
	inChild(t, func() {
		file := newFixture(t, "pread").directFile()
		lowerLimit(t, unix.RLIMIT_MEMLOCK, 8<<20)
		becomePlainUser(t)
		const bufferBytes = 3 << 20
		var pinned int64
		for range 3 {
			f := newFixture(t, "io_uring")
			q, err := f.NewQueue(testDepth, bufferBytes)
			must(t, err)
			must(t, query(q, file))
			pinned += f.pinnedBytes.Load()
		}
		if pinned == 3*bufferBytes {
			t.Skip("the kernel let all three buffers be registered")
		}
	})
}
