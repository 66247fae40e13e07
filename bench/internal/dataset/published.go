package dataset

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"example.com/diskann/vector"
)

// The addresses are those that big-ann-benchmarks lists.
const (
	meta   = "https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/"
	yandex = "https://storage.yandexcloud.net/yandex-research/ann-datasets/"
)

var published = map[string]remote{
	"sift1b-10m":  sift1b(1e7, meta+"GT_10M/bigann-10M"),
	"sift1b-100m": sift1b(1e8, meta+"GT_100M/bigann-100M"),
	"sift1b":      sift1b(1e9, meta+"bigann/GT.public.1B.ibin"),
	"deep1b-10m":  deep1b(1e7, meta+"GT_10M/deep-10M"),
	"deep1b-100m": deep1b(1e8, meta+"GT_100M/deep-100M"),
	"deep1b":      deep1b(1e9, yandex+"deep_new_groundtruth.public.10K.bin"),
}

// remote is the first rows of a published base file, with their queries and truth.
type remote struct {
	shape                vector.Shape
	base, queries, truth string
}

func sift1b(rows int, truth string) remote {
	shape := vector.Shape{Rows: rows, Dim: 128, Element: vector.Uint8}
	return remote{shape, meta + "bigann/base.1B.u8bin", meta + "bigann/query.public.10K.u8bin", truth}
}

func deep1b(rows int, truth string) remote {
	shape := vector.Shape{Rows: rows, Dim: 96, Element: vector.Float32}
	return remote{shape, yandex + "DEEP/base.1B.fbin", yandex + "DEEP/query.public.10K.fbin", truth}
}

func (r remote) download(ctx context.Context, folder string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	suffix := suffixes[r.shape.Element]
	base := filepath.Join(folder, "base"+suffix)
	if err := download(ctx, r.base, base, headerBytes+int64(r.shape.Rows)*int64(r.shape.RowBytes())); err != nil {
		return err
	}
	if err := r.correctHeader(base); err != nil {
		return err
	}
	if err := download(ctx, r.queries, filepath.Join(folder, "query"+suffix), wholeFile); err != nil {
		return err
	}
	return download(ctx, r.truth, filepath.Join(folder, truthName), wholeFile)
}

// correctHeader makes a prefix say how many rows it has, not how many the whole file has.
func (r remote) correctHeader(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(header(r.shape))
	return errors.Join(err, file.Close())
}
