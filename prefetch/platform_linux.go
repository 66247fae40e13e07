package prefetch

import (
	"os"

	"golang.org/x/sys/unix"
)

// backends lists what this system may offer, best first.
var backends = []backend{
	{"io_uring", newURingEngine},
	{"aio", newAIOEngine},
	{"pread", newPreadEngine},
}

func openUncached(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_DIRECT, 0)
}

// avoidHugePages keeps one touched page from making 2 MiB resident.
func avoidHugePages(memory []byte) {
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) // fails where there are no huge pages
}
