// Package system gives this engine and its peers one interface: build an index, then search it.
package system

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// K is the number of neighbours that every search asks for.
const K = 10

// System is one way to index and search one data set.
type System interface {
	Name() string
	// Folder holds the index, and what the benchmark has recorded about it.
	Folder() string
	CodeBytes() int
	// Build writes the index into the empty Folder.
	Build(ctx context.Context) (Build, error)
	Open(ctx context.Context) (Searcher, error)
}

// Searcher is an open index.
type Searcher interface {
	Traits() Traits
	// Search runs the set's first queries, and writes their neighbours to out.
	Search(ctx context.Context, setting Setting, queries int, out string) (Sample, error)
	Close() error
}

// Build records what building an index took.
type Build struct {
	Settings    string  `json:"settings"`
	CodeBytes   int     `json:"code_bytes"`
	WallSeconds float64 `json:"wall_seconds"`
	CPUSeconds  float64 `json:"cpu_seconds"`
}

// Traits describe an open index and what can be tuned.
type Traits struct {
	Version  string    `json:"version"`
	Effort   Knob      `json:"effort"`
	Choices  []Options `json:"choices"`
	InFlight []int     `json:"in_flight"` // worth trying for throughput, ascending
	// UsesPageCache is set if reads may be served from RAM without limit.
	UsesPageCache bool  `json:"uses_page_cache"`
	DiskBytes     int64 `json:"disk_bytes"`
}

// Knob is the parameter that buys recall with time.
type Knob struct {
	Name string  `json:"name"`
	Min  float64 `json:"min"`
	Max  float64 `json:"max"`
	// IsRecall marks a knob that takes a recall. Its effort is any real number: 1/(1 − recall).
	IsRecall bool `json:"is_recall"`
}

// Value returns an effort as the system's users would give it.
func (k Knob) Value(effort float64) string {
	if k.IsRecall {
		return fmt.Sprintf("%.5f", 1-1/effort)
	}
	return fmt.Sprint(effort)
}

// Options are the other parameters that change what a search finds, such as a beam width.
type Options map[string]int

// Setting is everything that one run may vary.
type Setting struct {
	Options  Options `json:"options"`
	Effort   float64 `json:"effort"`
	InFlight int     `json:"in_flight"`
}

// Describe puts the setting in words.
func (s Setting) Describe(knob Knob) string {
	parts := []string{knob.Name + "=" + knob.Value(s.Effort)}
	for _, name := range slices.Sorted(maps.Keys(s.Options)) {
		parts = append(parts, fmt.Sprintf("%s=%d", name, s.Options[name]))
	}
	return fmt.Sprintf("%s, %d in flight", strings.Join(parts, ", "), s.InFlight)
}

// Sample is what one run measured.
type Sample struct {
	QPS           float64 `json:"qps"`
	MeanMicros    float64 `json:"mean_us"`
	P99Micros     float64 `json:"p99_us"`
	ReadsPerQuery float64 `json:"reads_per_query"`
	IndexRAMBytes int64   `json:"index_ram_bytes"`
	RSSBytes      int64   `json:"rss_bytes"`
	// OwnRecall, which counts ties, comes from a system that writes no neighbours.
	OwnRecall *float64 `json:"own_recall,omitempty"`
}

// Ensure builds a system's index unless it is cached, and returns the record of its build.
func Ensure(ctx context.Context, s System, rebuild bool) (Build, error) {
	var build Build
	record := filepath.Join(s.Folder(), "build.json")
	if err := ReadJSON(record, &build); !rebuild && !errors.Is(err, fs.ErrNotExist) {
		if err == nil && build.CodeBytes != s.CodeBytes() {
			// Not rebuilt unasked, because that can take hours.
			err = fmt.Errorf("%s has %d-byte codes: pass --rebuild %s", s.Folder(), build.CodeBytes, s.Name())
		}
		return build, err
	}
	log.Printf("building %s", s.Folder())
	if err := errors.Join(os.RemoveAll(s.Folder()), os.MkdirAll(s.Folder(), 0o755)); err != nil {
		return build, err
	}
	build, err := s.Build(ctx)
	if err != nil {
		return build, fmt.Errorf("build %s: %w", s.Name(), err)
	}
	return build, WriteJSON(record, build)
}

// ReadJSON decodes a file.
func ReadJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// WriteJSON encodes a file.
func WriteJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
