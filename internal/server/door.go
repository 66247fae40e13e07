package server

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// tick is how often the connections are looked over. One goroutine does that for
	// all of them, so a request costs no timer, and no goroutine to notice a disconnect.
	tick        = 50 * time.Millisecond
	idleTimeout = 2 * time.Minute
	// A request or reply must move strideBytes, or end, in each stallTimeout.
	strideBytes, stallTimeout = 64 << 10, 30 * time.Second
	// evictAfter takes the place of both timeouts when others need the room.
	evictAfter = time.Second
	// A surplus connection gets less, since probes wait for its place, unless it has a TLS handshake to make.
	evictSurplusAfter = 100 * time.Millisecond
)

// door is a listener that bounds its connections, and ends those that stall or that their client has left.
type door struct {
	*net.TCPListener
	// Connections past limit are surplus, and get one reply each. An eighth as many of them are read at a time.
	limit           int
	surplusPatience time.Duration
	refusals        *refusals
	// clock counts ticks as a duration, so time in which the process was stopped is held against nobody.
	clock atomic.Int64

	mu    sync.Mutex
	conns map[*conn]struct{}
	// surplus counts those among conns.
	surplus int
}

func (d *door) now() time.Duration { return time.Duration(d.clock.Load()) }

func (d *door) count() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.conns)
}

func (d *door) Accept() (net.Conn, error) {
	socket, err := d.AcceptTCP()
	for errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOBUFS) {
		time.Sleep(tick)
		socket, err = d.AcceptTCP()
	}
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, socket: socket, door: d, phase: moving}
	c.client, _, _ = net.SplitHostPort(socket.RemoteAddr().String()) // a TCP address has both
	for !d.makeRoom(false) {
		if c.surplus = !d.refusals.full() && d.makeRoom(true); c.surplus {
			break
		}
		time.Sleep(time.Millisecond)
	}
	c.since = d.now()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.conns[c] = struct{}{}; c.surplus {
		d.surplus++
	}
	return c, nil
}

// makeRoom reports whether there is room for one more of the surplus connections, or of the others.
func (d *door) makeRoom(surplus bool) bool {
	d.mu.Lock()
	room, patience := d.limit-(len(d.conns)-d.surplus), evictAfter
	if surplus {
		room, patience = max(1, d.limit/8)-d.surplus, d.surplusPatience
	}
	d.mu.Unlock()
	return room > 0 || d.evict(patience, func(c *conn) bool {
		// A busy server may take longer than the short patience to get to what a client has sent.
		return c.surplus == surplus && (d.now()-c.since > evictAfter || !c.hasUnread())
	})
}

func (d *door) forget(c *conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if delete(d.conns, c); c.surplus {
		d.surplus--
	}
}

// each calls visit with each connection that has not been ended, locked.
func (d *door) each(visit func(*conn)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for c := range d.conns {
		if c.mu.Lock(); !c.ended {
			visit(c)
		}
		c.mu.Unlock()
	}
}

// evict ends the eligible connection whose client has kept it waiting longest, if that is over patience.
func (d *door) evict(patience time.Duration, eligible func(*conn) bool) bool {
	var slowest *conn
	since := d.now() - patience
	d.each(func(c *conn) {
		if c.phase != working && c.since < since && eligible(c) {
			slowest, since = c, c.since
		}
	})
	if slowest == nil {
		return false
	}
	slowest.mu.Lock()
	defer slowest.mu.Unlock()
	if slowest.phase != working && slowest.since == since {
		slowest.end(context.Canceled)
	}
	return slowest.ended
}

// watch looks the connections over until ctx ends.
func (d *door) watch(ctx context.Context) {
	defer d.refusals.send(cap(d.refusals.line))
	for ctx.Err() == nil {
		time.Sleep(tick)
		d.refusals.send(d.refusals.perTick)
		now := time.Duration(d.clock.Add(int64(tick)))
		d.each(func(c *conn) {
			switch waited := now - c.since; {
			case c.phase == idle && waited > idleTimeout, c.phase == moving && waited > stallTimeout:
				c.end(context.Canceled)
			case c.phase != working || waited <= tick:
			case waited > c.timeout:
				c.cancel(context.DeadlineExceeded)
			case !c.mustFinish && c.clientLeft():
				c.cancel(context.Canceled)
			}
		})
	}
}
