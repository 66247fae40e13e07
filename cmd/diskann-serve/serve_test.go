package main

import (
	"bufio"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/diskann"
)

func TestServesAFolderUnderItsNameUntilTerminated(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := filepath.Join(t.TempDir(), "shop")
	src, err := diskann.Rows([]float32{0, 0, 3, 4}, 2)
	check(err)
	check(diskann.Build(t.Context(), dir, src, diskann.BuildOptions{}))

	process := exec.CommandContext(t.Context(), "diskann-serve", "--listen", "127.0.0.1:0", dir+"/")
	stderr, err := process.StderrPipe()
	check(err)
	check(process.Start())
	var url string
	for log := bufio.NewScanner(stderr); url == "" && log.Scan(); {
		t.Log(log.Text())
		_, url, _ = strings.Cut(log.Text(), "listening on ")
	}

	reply, err := http.Post(url+"/collections/shop/points/query", "application/json", strings.NewReader(`{"query":[3,4]}`))
	check(err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	check(err)
	if want := `[{"id":1,"version":0,"score":0},{"id":0,"version":0,"score":5}]`; !strings.Contains(string(body), want) {
		t.Errorf("got %s, want %s", body, want)
	}
	check(process.Process.Signal(syscall.SIGTERM))
	check(process.Wait())
}

func TestOnlyLoopbackNeedsNoFlag(t *testing.T) {
	for listen, loopback := range map[string]bool{
		"127.0.0.1:6333": true, "[::1]:6333": true, ":6333": false, "0.0.0.0:6333": false, "[::]:6333": false,
	} {
		if _, err := (&command{Listen: listen}).address(); (err == nil) != loopback {
			t.Errorf("%s: error %v", listen, err)
		}
		if _, err := (&command{Listen: listen, NoAuth: true}).address(); err != nil {
			t.Errorf("%s with --no-auth: %v", listen, err)
		}
	}
}
