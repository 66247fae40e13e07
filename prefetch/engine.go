package prefetch

// backend is one way of reading asynchronously.
type backend struct {
	name string
	// newEngine returns an engine for up to depth reads at once, all into buffer.
	newEngine func(r *Reader, depth int, buffer []byte) (engine, error)
}

// engine is the part of a Queue that differs between backends. Retries, short
// reads and the choice of how to wait are the Queue's business.
type engine interface {
	// start begins the first n of reads without waiting for them. It returns
	// either n > 0, or the bare errno with which reads[0] was refused.
	start(reads []*read) (n int, err error)
	// ready reports whether collect would return something.
	ready() bool
	// collect appends the outcomes of finished reads, without waiting.
	collect(outcomes []outcome) []outcome
	// park blocks the goroutine, but not its thread, until ready.
	park() error
	// spinnable reports whether polling ready is sooner than parking.
	spinnable() bool
	// close frees the engine, which has no read in flight.
	close() error
}

// read is one request. From start until its outcome is collected, it belongs
// to the engine.
type read struct {
	file    *File
	offset  int64
	buf     []byte // the part still to fill
	tag     uint32
	index   uint32 // its place in Queue.reads
	retries int
}

// outcome is the result of one attempt at a read.
type outcome struct {
	index  uint32
	result int // bytes read, or a negated errno
}
