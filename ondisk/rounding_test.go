package ondisk

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"example.com/diskann/simd"
	"example.com/diskann/vector"
)

func TestRoundedRowsAreNearAndStayAsTheyAre(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		storage := rapid.SampledFrom([]vector.Storage{vector.RoundedFloat16, vector.RoundedInt8}).Draw(t, "storage")
		size := float32(math.Pow10(rapid.IntRange(-25, 18).Draw(t, "size")))
		given := rapid.SliceOfN(rapid.Map(rapid.IntRange(-1e6, 1e6), func(n int) float32 { return size * float32(n) / 1e6 }), 1, 300).Draw(t, "row")
		l := NewLayout(vector.Shape{Rows: 1, Dim: len(given)}, Form{Storage: storage, Packed: rapid.Bool().Draw(t, "packed")}, 0)
		var scratch Scratch
		stored := func(row []float32) []float32 {
			var file bytes.Buffer
			if err := NewBlockWriter(l).Append(&file, 0, simd.Bytes(row)); err != nil {
				t.Fatal(err)
			}
			block, back := l.View(file.Bytes(), 0), make([]float32, len(row))
			block.Vectors(&scratch).Load(back, 0)
			return back
		}
		once, rounded := stored(given), slices.Clone(given)
		scratch.Round(simd.Floats(rounded, len(rounded)), storage)
		if twice := stored(once); !slices.Equal(once, twice) || !slices.Equal(once, rounded) {
			t.Fatalf("stored once %v, twice %v, and rounded %v", once, twice, rounded)
		}
		largest := float64(max(slices.Max(given), -slices.Min(given)))
		for i, x := range given {
			if math.Abs(float64(once[i]-x)) > largest/map[vector.Storage]float64{vector.RoundedFloat16: 2047, vector.RoundedInt8: 253}[storage] {
				t.Fatalf("%v became %v", x, once[i])
			}
		}
	})
}
