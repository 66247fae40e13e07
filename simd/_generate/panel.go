package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	panelWidth = 32
	tileRows   = 12
)

// tile multiplies 12 rows by a panel in passes that are two registers wide and
// as tall as the registers allow: one pass with AVX-512, four with AVX2.
func (s isa) tile() {
	s.begin("tile", "(out []float32, outStride int, rows []float32, rowStride int, panel, bias []float32)")
	height := tileRows * s.lanes / 16
	for first := 0; first < tileRows; first += height {
		for offset := 0; offset < 4*panelWidth; offset += 2 * s.bytes() {
			s.tilePass(first, height, offset)
		}
	}
	finish()
}

// strided addresses height rows of a parameter, from row first, with one
// register for every three.
func strided(param, strideParam string, first, height int) (bases []reg.Register, row func(i int) Mem) {
	stride := integer(strideParam)
	SHLQ(U8(2), stride)
	for i := 0; i < height; i += 3 {
		base := GP64()
		IMUL3Q(U32(first+i), stride, base)
		ADDQ(pointer(param), base)
		bases = append(bases, base)
	}
	return bases, func(i int) Mem {
		if i%3 == 0 {
			return at(bases[i/3], 0)
		}
		return indexed(bases[i/3], stride, i%3)
	}
}

func (s isa) tilePass(first, height, offset int) {
	columns, value := 2*height, 2*height+2
	bias := pointer("bias")
	for n := range 2 * height {
		VMOVUPS(at(bias, offset+n%2*s.bytes()), s.v(n))
	}
	bases, row := strided("rows", "rowStride", first, height)
	panel, end := pointer("panel"), length("panel")
	LEAQ(indexed(panel, end, 4), end)
	loop(fmt.Sprintf("row%dColumn%d", first, offset/4), panel, end, 4*panelWidth, func() {
		for half := range 2 {
			VMOVUPS(at(panel, offset+half*s.bytes()), s.v(columns+half))
		}
		for i := range height {
			VBROADCASTSS(row(i), s.v(value+i%2))
			for half := range 2 {
				VFMADD231PS(s.v(columns+half), s.v(value+i%2), s.v(2*i+half))
			}
		}
		for _, base := range bases {
			ADDQ(U8(4), base)
		}
	})
	_, out := strided("out", "outStride", first, height)
	for n := range 2 * height {
		VMOVUPS(s.v(n), out(n/2).Offset(offset+n%2*s.bytes()))
	}
}

// perRow emits a kernel that turns each 32 values into the one uint32 that body computes.
func (s isa) perRow(name string, body func(parts int) reg.GPVirtual) {
	s.begin(name, "(out []uint32, values []float32)")
	out, values, i := pointer("out"), pointer("values"), zeroed()
	loop("row", i, length("out"), 1, func() {
		for part := range s.parts(panelWidth) {
			VMOVUPS(at(values, part*s.bytes()), s.v(part))
		}
		MOVL(body(s.parts(panelWidth)).As32(), indexed(out, i, 4))
		ADDQ(U32(4*panelWidth), values)
	})
	finish()
}

func (s isa) argMin() { s.perRow("argMin", s.firstLeast) }

func (s isa) signMasks() {
	s.perRow("signMasks", func(parts int) reg.GPVirtual {
		return s.laneMask(parts, func(part int, bits reg.Register) {
			if s == avx2 {
				VMOVMSKPS(s.v(part), bits)
				return
			}
			VPMOVD2M(s.v(part), reg.K1)
			KMOVW(reg.K1, bits)
		})
	})
}
