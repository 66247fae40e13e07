package vecfile

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/x448/float16"

	"example.com/diskann/vector"
)

// ReadQueries returns a file's rows as float32: the first rows of them, or all if rows is 0.
func ReadQueries(path string, rows int) ([][]float32, error) {
	src, err := open([]string{path}, rows, "--limit")
	if err != nil {
		return nil, err
	}
	return ReadAll(src)
}

// ReadAll returns every row of src as float32. A NaN or an infinity is an error.
func ReadAll(src vector.Source) ([][]float32, error) {
	pass, err := src.Open()
	if err != nil {
		return nil, err
	}
	defer pass.Close()
	shape := src.Shape()
	buffered := bufio.NewReaderSize(pass, 64<<10)
	raw := make([]byte, shape.RowBytes())
	// This grows as rows arrive, since a gzipped header's count is only a claim.
	var rows [][]float32
	for row := range shape.Rows {
		if _, err := io.ReadFull(buffered, raw); err != nil {
			return nil, err
		}
		values := make([]float32, shape.Dim)
		decode(values, raw, shape.Element)
		if d := slices.IndexFunc(values, notFinite); d >= 0 {
			return nil, fmt.Errorf("%s: dimension %d is %v", src.Locate(row), d, values[d])
		}
		rows = append(rows, values)
	}
	return rows, nil
}

func notFinite(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }

func decode(dst []float32, src []byte, e vector.Element) {
	for i := range dst {
		switch e {
		case vector.Float32:
			dst[i] = math.Float32frombits(binary.LittleEndian.Uint32(src[4*i:]))
		case vector.Float16:
			dst[i] = float16.Frombits(binary.LittleEndian.Uint16(src[2*i:])).Float32()
		case vector.Uint8:
			dst[i] = float32(src[i])
		case vector.Int8:
			dst[i] = float32(int8(src[i]))
		}
	}
}
