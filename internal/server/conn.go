package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const lingerTime = 2 * time.Second

// phase says what a connection waits for.
type phase int

const (
	idle    phase = iota // the next request
	moving               // more of a request, or the client to take more of a reply
	working              // the server
)

// conn is a connection below any TLS.
type conn struct {
	net.Conn
	// socket is the same. It is not embedded, or its ReadFrom would bypass Write.
	socket *net.TCPConn
	door   *door
	// client is the peer's host, by which the collections tell clients apart.
	client  string
	surplus bool
	account account
	// linger says that the client may still be sending, and would lose the reply to a reset.
	linger atomic.Bool
	// withhold keeps what is written in withheld, which Close leaves with the door's refusals.
	withhold atomic.Bool
	withheld []byte
	// retryAt is when its last Retry-After runs out.
	retryAt time.Time

	mu    sync.Mutex
	phase phase
	since time.Duration // of the phase, or of its last stride
	moved int
	ended bool
	// early is what clientLeft has read.
	early []byte

	// ctx serves request after request, until one is cancelled.
	ctx        context.Context
	cancel     context.CancelCauseFunc
	timeout    time.Duration
	mustFinish bool
}

func connOf(socket net.Conn) *conn {
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	return socket.(*conn)
}

// work starts the working phase, in which nothing may call Read.
func (c *conn) work(timeout time.Duration, mustFinish bool) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx == nil || c.ctx.Err() != nil && !c.ended {
		c.ctx, c.cancel = context.WithCancelCause(context.Background())
	}
	c.phase, c.since, c.timeout, c.mustFinish = working, c.door.now(), timeout, mustFinish
	return c.ctx
}

func (c *conn) await(next phase) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.phase, c.since, c.moved = next, c.door.now(), 0
}

func (c *conn) progress(bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.moved += bytes; c.phase == idle || c.moved >= strideBytes && c.phase == moving {
		c.phase, c.since, c.moved = moving, c.door.now(), 0
	}
}

func (c *conn) Read(p []byte) (n int, err error) {
	if len(c.early) > 0 {
		n = copy(p, c.early)
		c.early = c.early[n:]
	} else {
		n, err = c.socket.Read(p)
	}
	c.progress(n)
	return n, err
}

func (c *conn) Write(p []byte) (written int, err error) {
	if c.withhold.Load() {
		c.withheld = append(c.withheld, p...)
		return len(p), nil
	}
	for written < len(p) && err == nil {
		var n int
		n, err = c.socket.Write(p[written:min(len(p), written+strideBytes)])
		c.progress(n)
		written += n
	}
	return written, err
}

func (c *conn) Close() error {
	if c.withhold.Swap(false) {
		c.door.refusals.add(lastReply{c.socket, c.withheld})
		return nil
	}
	if c.linger.Load() && c.socket.CloseWrite() == nil && c.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, c.socket) // any end will do
	}
	return c.socket.Close()
}

func (c *conn) hasUnread() bool {
	n := 0
	if raw, err := c.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _, _ = syscall.Recvfrom(int(fd), []byte{0}, syscall.MSG_PEEK) }) // after an error it has none
	}
	return n > 0
}

// The methods below need c.mu.

// end cancels the request, and wakes whatever waits for the client.
func (c *conn) end(cause error) {
	if c.ended = true; c.cancel != nil {
		c.cancel(cause)
	}
	_ = c.socket.Close() // it may be closed already
}

// clientLeft reads without waiting. It cannot just peek, since TLS sends a notice before it closes.
func (c *conn) clientLeft() (left bool) {
	const most = 512
	raw, err := c.socket.SyscallConn()
	if err != nil || len(c.early) >= most {
		return err != nil
	}
	err = raw.Control(func(fd uintptr) {
		var buffer [most]byte
		n, err := syscall.Read(int(fd), buffer[:])
		if n > 0 {
			c.early = append(c.early, buffer[:n]...)
		}
		left = n <= 0 && !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR)
	})
	return left || err != nil
}
