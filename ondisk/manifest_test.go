package ondisk

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann/vector"
)

func someManifest() *Manifest {
	return &Manifest{Metric: vector.Cosine, Dim: 4, Element: vector.Uint8, Segments: []SegmentInfo{{
		Rows: 40, Edges: 1, Salt: 9,
		Quantizer: File{Name: FileName(1, "quantizer")}, Lists: File{Name: FileName(1, "lists")},
		Codes: FileName(1, "codes"), Blocks: FileName(1, "blocks"),
		Ladders: []Ladder{{1, []Step{{0.9, Effort{Lists: 1, Slack: 0.5}}}}, {10, []Step{{0.95, Effort{Lists: 2, Follow: true}}}}},
	}}}
}

func encoded(t testing.TB, m *Manifest) []byte {
	t.Helper()
	data, err := m.Encode()
	must(t, err)
	return data
}

func withHeader(body []byte) []byte { return append(header(body), body...) }

func TestManifestComesBack(t *testing.T) {
	largest := someManifest()
	largest.Segments[0].Rows, largest.Segments[0].Lists.Size = MaxRows, 1<<40
	for _, m := range []*Manifest{someManifest(), largest, {Dim: 1}} {
		if got, err := decodeManifest("a", encoded(t, m)); err != nil || !reflect.DeepEqual(got, m) {
			t.Errorf("got %+v and %v, want %+v", got, err, m)
		}
	}
}

func TestWrongFileWrongVersionAndDamageDiffer(t *testing.T) {
	read := func(data []byte) error {
		files := vfs.NewMem()
		put(t, files, ManifestName, data)
		_, err := ReadManifest(files, "")
		return err
	}
	_, err := ReadManifest(vfs.Default, t.TempDir())
	wantError(t, err, ErrNotIndex, ManifestName)
	wantError(t, read([]byte(`{"name": "some other program's manifest"}`)), ErrNotIndex, ManifestName)
	wantError(t, read(withHeader(fmt.Appendf(nil, "%d\nany layout", Version+1))), ErrVersion, ManifestName)
	data := encoded(t, someManifest())
	for at := range data {
		wantError(t, read(data[:at]), ErrCorrupt, ManifestName)
		for bit := range 8 {
			damaged := slices.Clone(data)
			damaged[at] ^= 1 << bit
			wantError(t, read(damaged), ErrCorrupt, ManifestName)
		}
	}
}

func TestInconsistentManifestsAreRefused(t *testing.T) {
	for name, change := range map[string]func(m *Manifest, s *SegmentInfo){
		"no dimensions":    func(m *Manifest, _ *SegmentInfo) { m.Dim = 0 },
		"unknown element":  func(m *Manifest, _ *SegmentInfo) { m.Element = 9 },
		"too many rows":    func(_ *Manifest, s *SegmentInfo) { s.Rows = MaxRows + 1 },
		"negative edges":   func(_ *Manifest, s *SegmentInfo) { s.Edges = -1 },
		"a path":           func(_ *Manifest, s *SegmentInfo) { s.Codes = "../" + s.Codes },
		"unsorted ladders": func(_ *Manifest, s *SegmentInfo) { slices.Reverse(s.Ladders) },
		"an empty ladder":  func(_ *Manifest, s *SegmentInfo) { s.Ladders[0].Steps = nil },
		"no lists":         func(_ *Manifest, s *SegmentInfo) { s.Ladders[0].Steps[0].Lists = 0 },
	} {
		m := someManifest()
		change(m, &m.Segments[0])
		_, err := decodeManifest(name, encoded(t, m))
		wantError(t, err, ErrCorrupt, name)
	}
}

// FuzzManifest seals each body with its checksum, so that the parser sees it.
func FuzzManifest(f *testing.F) {
	f.Add(encoded(f, someManifest())[headerBytes:])
	f.Add(encoded(f, &Manifest{Dim: 1})[headerBytes:])
	f.Add([]byte("1\n{\"dim\":1,\"element\":9,\"segments\":[null]}"))
	f.Fuzz(func(t *testing.T, body []byte) {
		m, err := decodeManifest("a", withHeader(body))
		if errors.Is(err, ErrVersion) {
			return
		} else if err != nil {
			wantError(t, err, ErrCorrupt, "a: ")
			return
		}
		if again, err := decodeManifest("a", encoded(t, m)); err != nil || !reflect.DeepEqual(again, m) {
			t.Errorf("%+v came back as %+v and %v", m, again, err)
		}
		for _, s := range m.Segments {
			if l := NewLayout(vector.Shape{Rows: s.Rows, Dim: m.Dim, Element: m.Element}, s.Edges, 0); l.Offset(l.Blocks()) <= 0 {
				t.Errorf("%+v has no size", l)
			}
		}
	})
}
