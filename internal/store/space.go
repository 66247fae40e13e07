package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// DiskBytes returns the size of the store's files.
func (s *Store) DiskBytes() (total int64) {
	names, _ := s.files.List(s.dir) // what cannot be seen is not counted
	for _, name := range names {
		if info, err := s.files.Stat(s.files.PathJoin(s.dir, name)); err == nil {
			total += info.Size()
		}
	}
	return total
}

// Compact gives back the space of all that was deleted and that no open Reader can see.
func (s *Store) Compact(ctx context.Context) error {
	if err := s.failure(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.disk.failure, cancel)()
	err := s.db.Compact(ctx, []byte{0}, []byte{0xFF}, false)
	if err == nil {
		s.awaitRest()
	}
	return cmp.Or(s.failure(), s.explain(err))
}

// Settle empties the log, which keeps even rows that were dropped since, and so leaves the folder small.
func (s *Store) Settle() error {
	err := s.flush()
	s.awaitRest()
	return err
}

// awaitRest lets Pebble compact and delete what is due, short of a large backlog. That is
// judged by work, so that a slow machine gives back as much; the time is only a last resort.
func (s *Store) awaitRest() {
	const backlogBytes, patience = 64 << 20, time.Minute
	start, before := time.Now(), s.db.Metrics().Total().TableBytesCompacted
	for ; time.Since(start) < patience && s.disk.err() == nil; time.Sleep(time.Millisecond) {
		surveyed := s.surveyed() // first, as the end of a survey starts the compactions that it calls for
		if m := s.db.Metrics(); surveyed && s.atRest(m) || m.Total().TableBytesCompacted-before > backlogBytes {
			return
		}
	}
}

func (s *Store) atRest(m *pebble.Metrics) bool {
	// Pebble holds on to replaced tables while it reads their statistics, which is soon over. A reader may take any time.
	held := m.Table.ZombieCount > 0 && s.iterators.Load() == 0
	return !held && m.Compact.NumInProgress == 0 && m.Table.ObsoleteCount == 0 && !s.compactions.busy.Load() && s.logs() <= 1
}

// surveyed reports whether Pebble has read every table's statistics. Its metrics miss those that it is reading.
func (s *Store) surveyed() bool {
	levels, _ := s.db.SSTables() // only options can fail
	return !slices.ContainsFunc(slices.Concat(levels...), func(table pebble.SSTableInfo) bool { return table.TableStats.NumEntries == 0 })
}

// logs counts the log files, as Pebble's metrics miss those that it has yet to delete.
func (s *Store) logs() int {
	names, _ := s.files.List(s.dir) // then there is nothing to wait for
	return len(slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".log") }))
}
