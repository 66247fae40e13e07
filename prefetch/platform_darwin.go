package prefetch

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// backends lists what this system may offer, best first.
var backends = []backend{
	{"pread", newPreadEngine},
}

func openUncached(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if _, err := unix.FcntlInt(file.Fd(), unix.F_NOCACHE, 1); err != nil {
		return nil, errors.Join(os.NewSyscallError("fcntl F_NOCACHE", err), file.Close())
	}
	return file, nil
}

// avoidHugePages has nothing to do: macOS uses huge pages only on request.
func avoidHugePages([]byte) {}
