package diskann_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann"
	"example.com/diskann/ondisk"
)

// Calibration follows edges only where that costs less, so this sets the choice by hand.
func TestEdgesFindRowsInListsThatWereNotScanned(t *testing.T) {
	all := clustered(5000+queryCount, 24)
	f := build(t, all[queryCount:], diskann.BuildOptions{Edges: 8, Lists: 300, CodeBytes: 24})
	truth, opts := f.truthOf(all[:queryCount]), diskann.SearchOptions{K: 10, Recall: 0.98}
	withDetour := func(detour float32) outcome {
		m := must(ondisk.ReadManifest(vfs.Default, f.dir))
		m.Groups[0].Calibration.Rule.Detour = detour
		openMust(t, os.WriteFile(filepath.Join(f.dir, ondisk.ManifestName), must(m.Encode()), 0o644))
		f.Index = openIndex(t, f.dir, diskann.OpenOptions{})
		return f.measure(truth, opts)
	}
	// Alone, a scan that may leave a hundred times the misses ends after the first few lists.
	if without, with := withDetour(0), withDetour(100); with.recall < 0.93 || with.lists > without.lists/2 {
		t.Errorf("%+v with edges, and %+v without", with, without)
	}
}
