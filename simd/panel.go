package simd

import "math"

const (
	// PanelWidth is the number of columns in a Panel.
	PanelWidth = 32
	// TileRows is the number of rows that one step of Panel.Multiply takes;
	// multiples of it waste no work.
	TileRows = 12
)

// Panel is the right-hand side of a matrix product: 32 columns, each with a bias.
// Several goroutines may multiply by one panel at once.
type Panel struct {
	values []float32 // depth × PanelWidth
}

// NewPanel returns a panel of zero columns, each depth long.
func NewPanel(depth int) Panel { return Panel{make([]float32, depth*PanelWidth)} }

// Set stores scale·values as a column.
func (p Panel) Set(column int, scale float32, values []float32) {
	for i, x := range values {
		p.values[i*PanelWidth+column] = scale * x
	}
}

// Multiply sets out[i·outStride+j] to bias[j] plus the inner product of column j
// with the row at rows[i·rowStride:], for count rows.
func (p Panel) Multiply(out []float32, outStride int, rows []float32, rowStride, count int, bias *[PanelWidth]float32) {
	if count == 0 {
		return
	}
	depth := len(p.values) / PanelWidth
	require(depth > 0 && rowStride >= 0 && outStride >= PanelWidth &&
		(count-1)*rowStride+depth <= len(rows) && (count-1)*outStride+PanelWidth <= len(out))
	if count < TileRows {
		for i := range count {
			active.tile(out[i*outStride:], 0, rows[i*rowStride:], 0, p.values, bias[:])
		}
		return
	}
	for i := 0; i < count; i += TileRows {
		first := min(i, count-TileRows) // the last tile overlaps the one before
		active.tile(out[first*outStride:], outStride, rows[first*rowStride:], rowStride, p.values, bias[:])
	}
}

// ArgMin sets best[i] to the position of the first least of the i-th 32 values.
// With a NaN among them the position is arbitrary.
func ArgMin(best []uint32, values []float32) {
	require(len(values) >= len(best)*PanelWidth)
	active.argMin(best, values)
}

// SignMasks sets masks[i] to the sign bits of the i-th 32 values.
func SignMasks(masks []uint32, values []float32) {
	require(len(values) >= len(masks)*PanelWidth)
	active.signMasks(masks, values)
}

func tilePortable(out []float32, outStride int, rows []float32, rowStride int, panel, bias []float32) {
	depth := len(panel) / PanelWidth
	for i := range TileRows {
		row := rows[i*rowStride:][:depth]
		for j := 0; j < PanelWidth; j += 4 {
			a, b, c, d := bias[j], bias[j+1], bias[j+2], bias[j+3]
			for k, x := range row {
				column := (*[4]float32)(panel[k*PanelWidth+j:])
				a, b, c, d = a+x*column[0], b+x*column[1], c+x*column[2], d+x*column[3]
			}
			*(*[4]float32)(out[i*outStride+j:]) = [4]float32{a, b, c, d}
		}
	}
}

func argMinPortable(best []uint32, values []float32) {
	for i := range best {
		best[i] = uint32(leastOf(values[i*PanelWidth:][:PanelWidth]))
	}
}

func leastOf(values []float32) (least int) {
	for i, x := range values {
		if x < values[least] {
			least = i
		}
	}
	return least
}

func signMasksPortable(masks []uint32, values []float32) {
	for i := range masks {
		masks[i] = 0
		for j, x := range values[i*PanelWidth:][:PanelWidth] {
			masks[i] |= math.Float32bits(x) >> 31 << j
		}
	}
}
