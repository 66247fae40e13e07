//go:build !linux

package ondisk

func preferHugePages([]byte) {}
