package build

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann/ondisk"
)

// The reasons for which a build may not have a folder.
var (
	ErrExists = errors.New("the folder is not empty")
	ErrLocked = errors.New("another build holds the folder")
)

const lockName = "diskann.lock"

// folder is an index folder that one build has locked. A build's files carry a
// number of its own, so they never collide with an earlier index or another build's.
type folder struct {
	fs      vfs.FS
	dir     string
	lock    io.Closer
	created bool // the folder was not there before
	// published names the files that the manifest may refer to, which must stay.
	published []string
}

func claim(files vfs.FS, dir string, overwrite bool) (*folder, error) {
	f := &folder{fs: files, dir: dir}
	_, err := files.Stat(dir)
	if f.created = errors.Is(err, fs.ErrNotExist); f.created {
		err = f.makeDir(dir)
	}
	if err != nil {
		return nil, err
	}
	// Once so that a refusal leaves no lock file, and again under the lock.
	if err := f.checkFree(overwrite); err != nil {
		return nil, err
	}
	if f.lock, err = files.Lock(f.path(lockName)); err != nil {
		if _, unopened := errors.AsType[*fs.PathError](err); unopened {
			return nil, err
		}
		return nil, fmt.Errorf("%s: %w", dir, ErrLocked)
	}
	if err := cmp.Or(f.checkFree(overwrite), f.findPublished()); err != nil {
		return nil, errors.Join(err, f.lock.Close())
	}
	return f, nil
}

func (f *folder) path(name string) string { return f.fs.PathJoin(f.dir, name) }

func (f *folder) makeDir(dir string) error {
	if err := f.fs.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return f.sync(f.fs.PathDir(f.fs.PathJoin(dir))) // PathJoin drops a trailing slash
}

func (f *folder) checkFree(overwrite bool) error {
	names, err := f.fs.List(f.dir)
	if err != nil || overwrite {
		return err
	}
	if slices.Contains(names, ondisk.ManifestName) {
		return fmt.Errorf("%s: %w: it holds an index", f.dir, ErrExists)
	}
	for _, name := range names {
		if name != lockName && name != "lost+found" && !ondisk.IsFileName(name) {
			return fmt.Errorf("%s: %w: it holds %q", f.dir, ErrExists, name)
		}
	}
	return nil
}

func (f *folder) findPublished() error {
	m, err := ondisk.ReadManifest(f.fs, f.dir)
	switch {
	case err == nil:
		f.published = m.Files()
	case errors.Is(err, ondisk.ErrCorrupt) || errors.Is(err, ondisk.ErrVersion):
		f.published = f.unpublished() // it may name any of them
	case !errors.Is(err, ondisk.ErrNotIndex):
		return err
	}
	return nil
}

// unpublished lists the files of builds that the manifest does not name.
func (f *folder) unpublished() []string {
	names, _ := f.fs.List(f.dir) // what is not listed is only not cleaned up
	return slices.DeleteFunc(names, func(name string) bool { return !ondisk.IsFileName(name) || slices.Contains(f.published, name) })
}

func belongsTo(build uint64) func(name string) bool {
	return func(name string) bool { return strings.HasPrefix(name, ondisk.FileName(build, "")) }
}

func (f *folder) isPublished(build uint64) bool {
	return slices.ContainsFunc(f.published, belongsTo(build))
}

// discard deletes an unfinished build's files, its checkpoint last: that says where
// the scratch files are. What cannot be deleted harms nothing.
func (f *folder) discard(build uint64, scratchDir string) {
	if scratchDir != "" {
		names, _ := f.fs.List(scratchDir)
		for _, name := range names {
			if belongsTo(build)(name) && strings.Contains(name, scratchKind) {
				_ = f.fs.Remove(f.fs.PathJoin(scratchDir, name))
			}
		}
	}
	f.removeUnpublished(belongsTo(build))
}

func (f *folder) discardAllBut(build uint64) {
	f.removeUnpublished(func(name string) bool { return !belongsTo(build)(name) })
}

func (f *folder) removeUnpublished(matches func(name string) bool) {
	for _, name := range f.unpublished() {
		if matches(name) {
			_ = f.fs.Remove(f.path(name))
		}
	}
}

// output is a file being written through a buffer.
type output struct {
	*bufio.Writer
	file vfs.File
}

// openAt opens or creates a file, to write it from offset on.
func (f *folder) openAt(path string, offset int64) (*output, error) {
	file, err := f.fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	return &output{bufio.NewWriterSize(io.NewOffsetWriter(file, offset), 512<<10), file}, nil
}

func (o *output) sync() error {
	if err := o.Flush(); err != nil {
		return err
	}
	return o.file.Sync()
}

// writeFile writes a whole file durably, and adds its name to what write returns.
func (f *folder) writeFile(name string, write func(io.Writer) (ondisk.File, error)) (ondisk.File, error) {
	file, err := f.fs.Create(f.path(name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return ondisk.File{}, err
	}
	out := &output{bufio.NewWriter(io.NewOffsetWriter(file, 0)), file}
	written, err := write(out)
	if written.Name = name; err == nil {
		err = out.sync()
	}
	return written, cmp.Or(err, file.Close())
}

// replace writes a file under a temporary name and renames it, once all in the folder is durable.
func (f *folder) replace(temporary, name string, write func(io.Writer) error) error {
	_, err := f.writeFile(temporary, func(out io.Writer) (ondisk.File, error) { return ondisk.File{}, write(out) })
	if err == nil {
		err = f.sync(f.dir)
	}
	if err != nil {
		return err
	}
	return f.fs.Rename(f.path(temporary), f.path(name))
}

// publish makes the folder the manifest's index in one rename, and then deletes the one before.
func (f *folder) publish(build uint64, m *ondisk.Manifest) error {
	data, err := m.Encode()
	if err != nil {
		return err
	}
	err = f.replace(ondisk.FileName(build, "next"), ondisk.ManifestName, func(out io.Writer) error {
		_, err := out.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	f.published = append(f.published, m.Files()...)
	if err := f.sync(f.dir); err != nil {
		return fmt.Errorf("the new index is in place, but a power loss may bring back the old one: %w", err)
	}
	f.published = m.Files()
	f.removeUnpublished(func(string) bool { return true })
	return nil
}

func (f *folder) sync(dir string) error {
	file, err := f.fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return cmp.Or(file.Sync(), file.Close())
}

// release unlocks the folder, and removes one that it created and left empty.
func (f *folder) release() error {
	if names, _ := f.fs.List(f.dir); f.created && slices.Equal(names, []string{lockName}) {
		_ = f.fs.Remove(f.path(lockName))
		_ = f.fs.Remove(f.dir)
	}
	return f.lock.Close()
}
