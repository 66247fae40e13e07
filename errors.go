package diskann

import (
	"errors"
	"fmt"

	"example.com/diskann/internal/build"
	"example.com/diskann/internal/stream"
	"example.com/diskann/ondisk"
)

// Errors to match with [errors.Is]. Their messages name the file and the cause.
var (
	// ErrInvalid marks a row, query or option that cannot be used.
	ErrInvalid = stream.ErrInvalid
	// ErrNotIndex marks a folder that holds no index.
	ErrNotIndex = ondisk.ErrNotIndex
	// ErrVersion marks an index in a format that this release does not know.
	ErrVersion = ondisk.ErrVersion
	// ErrCorrupt marks an index with a damaged or missing file.
	ErrCorrupt = ondisk.ErrCorrupt
	// ErrExists marks a folder that Build may not write to without Overwrite.
	ErrExists = build.ErrExists
	// ErrLocked marks a folder that another build is writing to.
	ErrLocked = build.ErrLocked
	// ErrTooLarge marks a build that its memory budget or the disk cannot hold.
	ErrTooLarge = build.ErrTooLarge
	// ErrClosed marks a search of a closed index.
	ErrClosed = errors.New("the index is closed")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

func checkRange(name string, value, low, high int) error {
	if value < low || value > high {
		return invalid("%s is %d, and must be from %d to %d", name, value, low, high)
	}
	return nil
}
