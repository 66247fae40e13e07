package memcap

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func evict(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	// The kernel keeps dirty pages, so write them first.
	return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
}
