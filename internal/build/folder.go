package build

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/diskann/ondisk"
)

// The reasons for which a build may not have a folder.
var (
	ErrExists = errors.New("the folder is not empty")
	ErrLocked = errors.New("another build holds the folder")
)

const lockName = "diskann.lock"

// folder is an index folder that one build has locked. The build's files carry a
// number of its own, so they never collide with an earlier index or a killed build.
type folder struct {
	fs      vfs.FS
	dir     string
	build   uint64
	lock    io.Closer
	created bool // the folder was not there before

	written []string
	// renamed is set once the manifest may name the written files.
	renamed bool
}

func claim(files vfs.FS, dir string, overwrite bool) (*folder, error) {
	f := &folder{fs: files, dir: dir, build: rand.Uint64()}
	_, err := files.Stat(dir)
	if f.created = errors.Is(err, fs.ErrNotExist); f.created {
		err = files.MkdirAll(dir, 0o777)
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
	if err := f.checkFree(overwrite); err != nil {
		return nil, errors.Join(err, f.lock.Close())
	}
	// Free the disk that a killed build took, unless a manifest that cannot be read may name its files.
	switch m, err := ondisk.ReadManifest(files, dir); {
	case err == nil:
		f.removeAllBut(m)
	case errors.Is(err, ondisk.ErrNotIndex):
		f.removeAllBut(&ondisk.Manifest{})
	}
	return f, nil
}

func (f *folder) path(name string) string { return f.fs.PathJoin(f.dir, name) }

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

// removeAllBut deletes the files of builds that a manifest does not name. What
// cannot be deleted harms nothing, and the next build tries again.
func (f *folder) removeAllBut(m *ondisk.Manifest) {
	names, _ := f.fs.List(f.dir)
	for _, name := range names {
		named := func(s ondisk.SegmentInfo) bool { return slices.Contains(s.Files(), name) }
		if ondisk.IsFileName(name) && !slices.ContainsFunc(m.Segments, named) {
			_ = f.fs.Remove(f.path(name))
		}
	}
}

// output is a file being written through a buffer.
type output struct {
	*bufio.Writer
	name string
	file vfs.File
}

func (f *folder) create(kind string, bufferBytes int) (*output, error) {
	name := ondisk.FileName(f.build, kind)
	f.written = append(f.written, name)
	file, err := f.fs.Create(f.path(name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	return &output{bufio.NewWriterSize(file, bufferBytes), name, file}, nil
}

// close closes the file, flushing it first unless the writing has already failed with err.
func (o *output) close(err error, sync bool) error {
	if err == nil {
		err = o.Flush()
	}
	if err == nil && sync {
		err = o.file.Sync()
	}
	if closeErr := o.file.Close(); err == nil {
		return closeErr
	}
	return err
}

// writeFile writes a whole file durably.
func (f *folder) writeFile(kind string, write func(io.Writer) (ondisk.File, error)) (ondisk.File, error) {
	out, err := f.create(kind, 1<<20)
	if err != nil {
		return ondisk.File{}, err
	}
	file, err := write(out)
	file.Name = out.name
	return file, out.close(err, true)
}

// publish makes the folder the manifest's index in one rename, and then deletes the one before.
func (f *folder) publish(m *ondisk.Manifest) error {
	file, err := f.writeFile("manifest", func(out io.Writer) (ondisk.File, error) {
		data, err := m.Encode()
		if err == nil {
			_, err = out.Write(data)
		}
		return ondisk.File{}, err
	})
	if err == nil && f.created {
		err = f.sync(f.fs.PathDir(f.fs.PathJoin(f.dir))) // PathJoin drops a trailing slash
	}
	if err == nil {
		err = f.sync(f.dir)
	}
	if err == nil {
		err = f.fs.Rename(f.path(file.Name), f.path(ondisk.ManifestName))
	}
	if err != nil {
		return err
	}
	f.renamed = true
	if err := f.sync(f.dir); err != nil {
		return fmt.Errorf("the new index is in place, but a power loss may bring back the old one: %w", err)
	}
	f.removeAllBut(m)
	return nil
}

func (f *folder) sync(dir string) error {
	file, err := f.fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// release unlocks the folder, after removing all trace of a build that was not published.
func (f *folder) release() error {
	if !f.renamed {
		for _, name := range f.written {
			_ = f.fs.Remove(f.path(name)) // scratch files are gone already
		}
		if f.created {
			_ = f.fs.Remove(f.path(lockName))
			_ = f.fs.Remove(f.dir)
		}
	}
	return f.lock.Close()
}
