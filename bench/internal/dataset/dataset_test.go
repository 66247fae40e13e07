package dataset

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/diskann/vector"
)

var content = []byte(strings.Repeat("0123456789", 100))

func serveRanges(body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func write(t *testing.T, path string, body []byte) string {
	t.Helper()
	if err := os.WriteFile(path, body, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantFile(t *testing.T, path string, want []byte) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s has %q, %v; want %q", path, got, err, want)
	}
}

// cutWriter breaks the connection after some bytes.
type cutWriter struct {
	http.ResponseWriter
	after int
}

func (w cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.after)])
	if err == nil && n < len(p) {
		w.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func TestDownloadGoesOnAfterBrokenConnections(t *testing.T) {
	asked := make(chan string, 10)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Header.Get("Range")
		serveRanges(content)(cutWriter{w, 400}, r)
	})
	path := filepath.Join(t.TempDir(), "file")
	if err := download(t.Context(), url, path, wholeFile); err != nil {
		t.Fatal(err)
	}
	wantFile(t, path, content)
	for _, want := range []string{"bytes=0-", "bytes=400-", "bytes=800-"} {
		if got := <-asked; got != want {
			t.Errorf("asked for %s, want %s", got, want)
		}
	}
}

func TestDownloadResumesAnEarlierCall(t *testing.T) {
	ignoreRanges := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }
	for name, c := range map[string]struct {
		handler    http.HandlerFunc
		have, size int
		want       []byte
	}{
		"whole file":       {serveRanges(content), 123, wholeFile, content},
		"prefix":           {serveRanges(content), 123, 501, content[:501]},
		"nothing left":     {serveRanges(content), len(content), wholeFile, content},
		"prefix all there": {http.NotFound, 501, 501, content[:501]},
		"no ranges":        {ignoreRanges, 123, 501, content[:501]},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "file")
			write(t, path+".partial", content[:c.have])
			if err := download(t.Context(), serve(t, c.handler), path, int64(c.size)); err != nil {
				t.Fatal(err)
			}
			wantFile(t, path, c.want)
		})
	}
}

func TestFailedDownloadLeavesNoFile(t *testing.T) {
	for cause, handler := range map[string]http.HandlerFunc{"404": http.NotFound, "416": serveRanges(content)} {
		path := filepath.Join(t.TempDir(), "file")
		err := download(t.Context(), serve(t, handler), path, 2*int64(len(content)))
		if err == nil || !strings.Contains(err.Error(), cause) || exists(path) {
			t.Errorf("got %v and exists = %v, want %s and no file", err, exists(path), cause)
		}
	}
}

func rowsFile(rows, dim int) []byte {
	return slices.Concat(header(vector.Shape{Rows: rows, Dim: dim}), content[:rows*dim])
}

func TestPrefixOfAPublishedSet(t *testing.T) {
	prefix := remote{
		shape:   vector.Shape{Rows: 30, Dim: 10, Element: vector.Uint8},
		base:    serve(t, serveRanges(rowsFile(100, 10))),
		queries: serve(t, serveRanges(rowsFile(5, 10))),
		truth:   serve(t, serveRanges(content)),
	}
	cache := Cache{Folder: t.TempDir()}
	if err := prefix.download(t.Context(), filepath.Join(cache.Folder, "prefix")); err != nil {
		t.Fatal(err)
	}
	set, err := cache.Get(t.Context(), "prefix")
	if err != nil || set.Shape != prefix.shape || set.QueryCount != 5 {
		t.Fatalf("got %+v, %v", set, err)
	}
	wantFile(t, set.Base, rowsFile(30, 10))
}

func TestImport(t *testing.T) {
	files, cache := t.TempDir(), Cache{Folder: t.TempDir()}
	local := Local{
		Base:       []string{write(t, filepath.Join(files, "base.u8bin"), rowsFile(100, 10))},
		Rows:       40,
		Queries:    write(t, filepath.Join(files, "query.u8bin"), rowsFile(5, 10)),
		WriteTruth: func(_, _, truth string) error { return os.WriteFile(truth, nil, 0o644) },
	}
	set, err := cache.Import("mine", local)
	if err != nil {
		t.Fatal(err)
	}
	wantFile(t, set.Base, rowsFile(40, 10))
	if _, err := cache.Import("mine", local); err == nil {
		t.Error("a second import replaced the set under its indexes")
	}
	write(t, local.Queries, rowsFile(5, 9))
	if _, err := cache.Import("other", local); err == nil {
		t.Error("imported queries of another width")
	}
}

func TestUnknownSetListsTheKnown(t *testing.T) {
	_, err := Cache{Folder: t.TempDir()}.Get(t.Context(), "sift")
	if err == nil || !strings.Contains(err.Error(), "sift-1m") {
		t.Errorf("got %v", err)
	}
}
