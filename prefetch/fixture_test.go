package prefetch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

const (
	testPages = 256 // in a test file
	testDepth = 16
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pattern returns what test files hold at offset: each word is its own offset.
func pattern(offset int64, size int) []byte {
	data := make([]byte, 0, size+8)
	for len(data) < size {
		data = binary.LittleEndian.AppendUint64(data, uint64(offset)+uint64(len(data)))
	}
	return data[:size]
}

// holdsPattern checks each 512-byte sector of buf, without allocating.
func holdsPattern(buf []byte, offset int64) bool {
	for i := 504; i < len(buf); i += 512 {
		if binary.LittleEndian.Uint64(buf[i:]) != uint64(offset)+uint64(i) {
			return false
		}
	}
	return true
}

// writePattern makes a file with a hole up to offset and then size bytes of pattern.
func writePattern(t testing.TB, offset int64, size int) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "pages"))
	must(t, err)
	_, err = file.WriteAt(pattern(offset, size), offset)
	must(t, err)
	must(t, file.Sync())
	must(t, file.Close())
	return file.Name()
}

// fixture is a Reader whose log is kept. All it hands out is closed with the test.
type fixture struct {
	*Reader
	t   testing.TB
	log bytes.Buffer
}

// newFixture skips the test if the host refuses a named backend.
func newFixture(t testing.TB, backend string) *fixture {
	t.Helper()
	f := &fixture{t: t}
	var err error
	f.Reader, err = NewReader(Options{Backend: backend, Logger: slog.New(slog.NewTextHandler(&f.log, nil))})
	if err != nil && backend != "" && backend != "pread" {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

func (f *fixture) file(path string) *File {
	f.t.Helper()
	file, err := f.Open(path)
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, file.Close()) })
	return file
}

func (f *fixture) patternFile() *File {
	f.t.Helper()
	return f.file(writePattern(f.t, 0, testPages*PageSize))
}

func (f *fixture) queues(count, depth int) []*Queue {
	f.t.Helper()
	queues := make([]*Queue, count)
	for i := range queues {
		var err error
		queues[i], err = f.NewQueue(depth, depth*PageSize)
		must(f.t, err)
	}
	return queues
}

func (f *fixture) queue() *Queue {
	f.t.Helper()
	return f.queues(1, testDepth)[0]
}

func forEachBackend(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	for _, b := range backends {
		t.Run(b.name, func(t *testing.T) { test(t, newFixture(t, b.name)) })
	}
}

func bufferPage(q *Queue, i int) []byte { return q.Buffer()[i*PageSize:][:PageSize] }

// fill adds a read of page i to the same page of the buffer, for each of testDepth.
func fill(q *Queue, file *File) {
	for i := range testDepth {
		q.Add(file, int64(i)*PageSize, bufferPage(q, i), uint32(i))
	}
}

// reapAll returns the error of every pending read, by tag.
func reapAll(t testing.TB, q *Queue) map[uint32]error {
	t.Helper()
	results := map[uint32]error{}
	for q.Pending() > 0 {
		completions, err := q.Reap(true)
		must(t, err)
		if len(completions) == 0 {
			t.Fatal("Reap(true) returned nothing with reads pending")
		}
		for _, c := range completions {
			if _, seen := results[c.Tag]; seen {
				t.Fatalf("read %d finished twice", c.Tag)
			}
			results[c.Tag] = c.Err
		}
	}
	return results
}

// checkFilled reaps the reads of fill.
func checkFilled(t testing.TB, q *Queue) {
	t.Helper()
	results := reapAll(t, q)
	for _, err := range results {
		must(t, err)
	}
	if len(results) != testDepth || !bytes.Equal(q.Buffer(), pattern(0, testDepth*PageSize)) {
		t.Fatalf("%d of %d reads finished, or the bytes are wrong", len(results), testDepth)
	}
}

// query reads and checks testDepth random pages the way a search does: in
// bursts, with a peek after each, and then a wait for the rest.
func query(q *Queue, file *File) error {
	var offsets [testDepth]int64
	for added := 0; added < testDepth || q.Pending() > 0; {
		for end := min(added+testDepth/4, testDepth); added < end; added++ {
			offsets[added] = rand.Int64N(file.Size()/PageSize) * PageSize
			q.Add(file, offsets[added], bufferPage(q, added), uint32(added))
		}
		if err := q.Submit(); err != nil {
			return err
		}
		completions, err := q.Reap(added == testDepth)
		if err != nil {
			return err
		}
		for _, c := range completions {
			if c.Err != nil {
				return c.Err
			}
			if !holdsPattern(bufferPage(q, int(c.Tag)), offsets[c.Tag]) {
				return fmt.Errorf("wrong bytes from offset %d", offsets[c.Tag])
			}
		}
	}
	return nil
}

// queryAll runs queries on all queues at once, the given number on each.
func queryAll(t testing.TB, queues []*Queue, file *File, queries int) {
	t.Helper()
	var running sync.WaitGroup
	for _, q := range queues {
		running.Go(func() {
			for range queries {
				if err := query(q, file); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
}
