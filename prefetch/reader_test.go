package prefetch

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestUnknownBackend(t *testing.T) {
	_, err := NewReader(Options{Backend: "tape"})
	if err == nil || !strings.Contains(err.Error(), `"tape"`) || !strings.Contains(err.Error(), "pread") {
		t.Errorf("got %v, want an error naming the backend and the choices", err)
	}
}

func TestBadQueueSizes(t *testing.T) {
	f := newFixture(t, "")
	for _, size := range [][2]int{{0, PageSize}, {maxDepth + 1, PageSize}, {1, 0}, {1, -PageSize}} {
		if _, err := f.NewQueue(size[0], size[1]); err == nil {
			t.Errorf("NewQueue(%d, %d) succeeded", size[0], size[1])
		}
	}
}

func TestOpenFailsWithoutLogging(t *testing.T) {
	f, dir := newFixture(t, "pread"), t.TempDir()
	for path, want := range map[string]error{dir: syscall.EISDIR, filepath.Join(dir, "absent"): fs.ErrNotExist} {
		if _, err := f.Open(path); !errors.Is(err, want) || !strings.Contains(err.Error(), path) {
			t.Errorf("Open(%s): got %v, want %v and the path", path, err, want)
		}
	}
	if f.log.Len() != 0 {
		t.Errorf("logged %q", &f.log)
	}
}
