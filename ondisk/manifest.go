package ondisk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"regexp"
	"strconv"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann/vector"
)

// ManifestName is the file whose presence makes a folder an index. It is text:
//
//	diskann-index 1a2b3c4d    the checksum, in hex, of all that follows this line
//	1                         the format version
//	{ … }                     the Manifest as JSON
const ManifestName = "diskann.manifest"

const (
	magic            = "diskann-index "
	headerBytes      = len(magic) + 8 + 1
	maxManifestBytes = 64 << 20
)

// Manifest describes an index. One with no rows has no segments.
type Manifest struct {
	Metric   vector.Metric  `json:"metric"`
	Dim      int            `json:"dim"`
	Element  vector.Element `json:"element"`
	Segments []SegmentInfo  `json:"segments"`
}

// SegmentInfo describes one segment and names its files, relative to the folder.
type SegmentInfo struct {
	Rows  int `json:"rows"`
	Edges int `json:"edges"`
	// Salt enters each block's checksum, so that a block of another segment fails it.
	Salt      uint32   `json:"salt"`
	Quantizer File     `json:"quantizer"`
	Lists     File     `json:"lists"`
	Codes     string   `json:"codes"`
	Blocks    string   `json:"blocks"`
	Ladders   []Ladder `json:"ladders"`
}

// File is a file that is read and checked whole.
type File struct {
	Name     string `json:"name"`
	Size     int64  `json:"size"`
	Checksum uint32 `json:"checksum"`
}

// Ladder lists, for one k, efforts by rising recall. Ladders go by rising k.
type Ladder struct {
	K     int    `json:"k"`
	Steps []Step `json:"steps"`
}

// Step is an effort and the recall that it was measured to reach.
type Step struct {
	Recall float64 `json:"recall"`
	Effort
}

// Effort is how hard a search looks.
type Effort struct {
	// Lists is the most lists to scan. Most queries run out of Patience first:
	// see ivf.Scanner.Spent.
	Lists    int     `json:"lists"`
	Patience float32 `json:"patience"`
	// Slack is how far past the k-th best estimate a row is still read, in
	// standard deviations of its estimate's error.
	Slack float32 `json:"slack"`
	// Follow says whether to follow the edges of the best rows.
	Follow bool `json:"follow,omitempty"`
}

// Files returns the names of the segment's files.
func (s *SegmentInfo) Files() []string {
	return []string{s.Quantizer.Name, s.Lists.Name, s.Codes, s.Blocks}
}

// Files returns the names of all segments' files.
func (m *Manifest) Files() (names []string) {
	for i := range m.Segments {
		names = append(names, m.Segments[i].Files()...)
	}
	return names
}

// FileName returns the name of one of the files that a build writes.
func FileName(build uint64, kind string) string { return fmt.Sprintf("diskann-%016x.%s", build, kind) }

var fileName = regexp.MustCompile(`^diskann-[0-9a-f]{16}\.[a-z0-9]+$`)

// IsFileName reports whether name is one that FileName returns.
func IsFileName(name string) bool { return fileName.MatchString(name) }

// Encode returns the manifest's bytes.
func (m *Manifest) Encode() ([]byte, error) {
	text, err := json.Marshal(m)
	body := fmt.Appendf(nil, "%d\n%s\n", Version, text)
	return append(header(body), body...), err
}

func header(body []byte) []byte { return fmt.Appendf(nil, "%s%08x\n", magic, checksum(body)) }

// ReadManifest reads the manifest of the index in dir.
func ReadManifest(files vfs.FS, dir string) (*Manifest, error) {
	path := files.PathJoin(dir, ManifestName)
	file, err := files.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, fmt.Errorf("%s: %w: there is no %s", dir, ErrNotIndex, ManifestName)
	} else if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxManifestBytes))
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return decodeManifest(path, data)
}

// WithManifest calls use with the manifest of the index in dir, and again if that
// finds files missing because a build has replaced the index meanwhile.
func WithManifest(files vfs.FS, dir string, use func(*Manifest) error) (failure error) {
	var tried *Manifest
	for {
		m, err := ReadManifest(files, dir)
		if err != nil {
			return err
		}
		if reflect.DeepEqual(m, tried) {
			return failure
		}
		if tried, failure = m, use(m); !errors.Is(failure, ErrCorrupt) {
			return failure
		}
	}
}

func decodeManifest(path string, data []byte) (*Manifest, error) {
	head, body := data[:min(len(data), headerBytes)], data[min(len(data), headerBytes):]
	if want := header(body); !bytes.Equal(head, want) {
		// It is ours, and damaged, if it is cut short or the magic or the checksum stands.
		if bytes.HasPrefix(want, data) || bytes.Contains(data, []byte(magic)) || bytes.HasSuffix(head, want[len(magic):]) {
			return nil, Corrupt(path, errChecksum)
		}
		return nil, fmt.Errorf("%s: %w: this is some other kind of file", path, ErrNotIndex)
	}
	version, text, _ := bytes.Cut(body, []byte("\n"))
	if string(version) != strconv.Itoa(Version) {
		return nil, fmt.Errorf("%s: %w: version %.10q, and this program reads version %d", path, ErrVersion, version, Version)
	}
	m := new(Manifest)
	if err := json.Unmarshal(text, m); err != nil {
		return nil, Corrupt(path, err)
	}
	if !m.valid() {
		return nil, Corrupt(path, errors.New("inconsistent manifest"))
	}
	return m, nil
}

func (m *Manifest) valid() bool {
	valid := m.Dim > 0 && m.Dim <= vector.MaxDim && len(m.Segments) <= 1
	for _, s := range m.Segments {
		valid = valid && s.Rows > 0 && s.Rows <= MaxRows && s.Edges >= 0 && s.Edges <= MaxEdges
		for _, name := range s.Files() {
			valid = valid && IsFileName(name)
		}
		k := 0
		for _, ladder := range s.Ladders {
			valid, k = valid && ladder.K > k && len(ladder.Steps) > 0, ladder.K
			for _, step := range ladder.Steps {
				valid = valid && step.Lists > 0 && step.Lists <= s.Rows && step.Slack >= 0
			}
		}
	}
	return valid
}
