package memcap

import "testing"

func TestLocate(t *testing.T) {
	for membership, want := range map[string]string{
		"5:cpu:/\n4:memory:/jobs/a\n0::/\n": "/sys/fs/cgroup/memory/jobs/a",
		"0::/user.slice/shell.scope\n":      "/sys/fs/cgroup/user.slice",
	} {
		if _, got := locate(membership); got != want {
			t.Errorf("%q: got %s, want %s", membership, got, want)
		}
	}
}

func TestCounterMatchesWholeNames(t *testing.T) {
	if got := counter("file_mapped 7\nfile 9\n", "file"); got != 9 {
		t.Errorf("got %d, want 9", got)
	}
}
