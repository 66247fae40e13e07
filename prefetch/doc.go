// Package prefetch reads pages from an SSD while the caller computes.
//
// A [Reader] picks the best backend that the host allows (io_uring, Linux AIO,
// or a bounded pool of pread calls) and opens files for direct I/O. Each query
// in flight takes a [Queue], which owns its buffer and its kernel ring, so that
// queries share no lock:
//
//	queue.Add(file, offset, queue.Buffer()[:PageSize], tag) // no system call
//	queue.Submit()                                          // one, for all reads added
//	...                                                     // compute
//	queue.Reap(true)                                        // none, if a read has finished
//
// A queue that must wait spins briefly while there is a processor to spare.
// Otherwise it parks its goroutine on the runtime's network poller, which
// holds no thread. Nothing on this path allocates.
//
// A [Cache] keeps the most frequently read blocks in RAM.
package prefetch
