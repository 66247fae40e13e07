package ondisk

import "golang.org/x/sys/unix"

// preferHugePages spares the scan a TLB miss for each list. It is only a hint,
// which kernels without transparent huge pages refuse.
func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
