// Package ondisk defines every byte of an index folder.
//
// A folder holds a manifest and the immutable files that it names. Each segment
// has four: its quantiser, its lists and its codes, which are loaded into RAM,
// and its blocks of full rows, which stay on disk. Numbers are little-endian,
// checksums are CRC-32C, and every byte is under one.
package ondisk

import (
	"errors"
	"fmt"
	"hash/crc32"
)

// Version is the format that this package reads and writes.
const Version = 1

// MaxRows is the most rows in a segment: slots and row numbers are uint32.
const MaxRows = 1<<32 - 1<<16

// The ways in which a folder can fail to open.
var (
	ErrNotIndex = errors.New("not an index")
	ErrVersion  = errors.New("unsupported index format")
	ErrCorrupt  = errors.New("index is damaged")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return extendChecksum(0, data) }

func extendChecksum(sum uint32, data []byte) uint32 { return crc32.Update(sum, castagnoli, data) }

// Corrupt returns an ErrCorrupt that names the file and the cause.
func Corrupt(path string, cause error) error {
	return fmt.Errorf("%s: %w: %w", path, ErrCorrupt, cause)
}

var errChecksum = errors.New("checksum mismatch")

// CheckSize returns an ErrCorrupt unless a file has the size that the manifest implies.
func CheckSize(path string, size, want int64) error {
	if size != want {
		return Corrupt(path, fmt.Errorf("%d bytes long, not %d", size, want))
	}
	return nil
}
