package dataset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
)

const wholeFile = 0

// download saves the first size bytes at url as path. It goes on from where an earlier call or
// a broken connection stopped, for as long as each attempt gets further.
func download(ctx context.Context, url, path string, size int64) error {
	if exists(path) {
		return nil
	}
	partial := path + ".partial"
	for {
		before := sizeOf(partial)
		log.Printf("downloading %s from byte %d", url, before)
		err := resume(ctx, url, partial, size)
		if err == nil {
			return os.Rename(partial, path)
		}
		if ctx.Err() != nil || sizeOf(partial) <= before {
			return fmt.Errorf("download %s: %w", url, err)
		}
	}
}

func resume(ctx context.Context, url, path string, size int64) (err error) {
	have := sizeOf(path)
	if size != wholeFile && have == size {
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-", have))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, response.Body.Close()) }()

	mode := os.O_APPEND
	switch {
	case response.StatusCode == http.StatusPartialContent:
	case response.StatusCode == http.StatusOK: // the server ignores ranges
		mode, have = os.O_TRUNC, 0
	case size == wholeFile && response.Header.Get("Content-Range") == fmt.Sprintf("bytes */%d", have):
		return nil // nothing is left
	default:
		return fmt.Errorf("the server answered %s", response.Status)
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|mode, 0o644)
	if err != nil {
		return err
	}
	if size == wholeFile {
		_, err = io.Copy(file, response.Body)
	} else if _, err = io.CopyN(file, response.Body, size-have); errors.Is(err, io.EOF) {
		err = fmt.Errorf("the file is shorter than %d bytes", size)
	}
	return errors.Join(err, file.Close())
}

func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
