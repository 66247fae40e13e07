package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	words     = 16
	wordBytes = 4 * words
)

// terms walks a codebook's terms. Its pointers advance together.
type terms struct {
	axes, words, term reg.Register
}

// upTo emits body for each term before end, of which there is at least one.
func (t terms) upTo(label string, end Op, body func(axis reg.Register)) {
	Label(label)
	axis := GP64()
	MOVL(indexed(t.axes, t.term, 4), axis.As32())
	body(axis)
	ADDQ(U8(wordBytes), t.words)
	INCQ(t.term)
	CMPQ(t.term, end)
	JL(LabelRef(label))
}

// eachSubQuantizer emits body with the sub-quantiser's number and the end of its
// terms, and the registers that hold 16 sums cleared.
func (s isa) eachSubQuantizer(body func(number, end reg.Register)) {
	ends, number := pointer("ends"), zeroed()
	loop("next", number, length("ends"), 1, func() {
		end := GP64()
		MOVL(indexed(ends, number, 4), end.As32())
		for part := range s.parts(words) {
			s.clear(part)
		}
		body(number, end)
	})
}

func (s isa) products() {
	const value, peak, magnitude = 2, 4, 6
	s.begin("products", "(out, point []float32, axes, ends []uint32, words []float32) float32")
	out, point := pointer("out"), pointer("point")
	t := terms{pointer("axes"), pointer("words"), zeroed()}
	s.clear(peak, peak+1)
	s.broadcastBits(0x7fffffff, magnitude)
	s.eachSubQuantizer(func(_, end reg.Register) {
		t.upTo("term", end, func(axis reg.Register) {
			VBROADCASTSS(indexed(point, axis, 4), s.v(value))
			for part := range s.parts(words) {
				VFMADD231PS(at(t.words, part*s.bytes()), s.v(value), s.v(part))
			}
		})
		for part := range s.parts(words) {
			VMOVUPS(s.v(part), at(out, part*s.bytes()))
			VANDPS(s.v(magnitude), s.v(part), s.v(part))
			VMAXPS(s.v(part), s.v(peak+part), s.v(peak+part))
		}
		ADDQ(U8(wordBytes), out)
	})
	VMAXPS(s.v(peak+1), s.v(peak), s.v(peak))
	s.spread(VMAXPS, peak, value)
	VZEROUPPER()
	Store(xmm(peak), ReturnIndex(0))
	RET()
}

func (s isa) quantize() {
	const scale, signs = 2, 3
	s.begin("quantize", "(dst []byte, src []float32, scale float32)")
	dst, src, index := pointer("dst"), pointer("src"), zeroed()
	s.broadcastParam("scale", scale)
	s.broadcastBits(0x80808080, signs)
	loop("next", index, length("src"), words, func() {
		for part := range s.parts(words) {
			VMULPS(indexed(src, index, 4).Offset(part*s.bytes()), s.v(scale), s.v(part))
			VCVTPS2DQ(s.v(part), s.v(part))
		}
		if s == avx512 {
			VPMOVSDB(s.v(0), xmm(0))
		} else {
			VPACKSSDW(ymm(1), ymm(0), ymm(0))
			VEXTRACTI128(U8(1), ymm(0), xmm(1))
			VPACKSSWB(xmm(1), xmm(0), xmm(0))
			VPSHUFD(U8(0xd8), xmm(0), xmm(0))
		}
		VPXOR(xmm(signs), xmm(0), xmm(0))
		VMOVDQU(xmm(0), indexed(dst, index, 1))
	})
	finish()
}

func (s isa) encode() {
	const value, weight, gap = 2, 3, 4
	s.begin("encode", "(codes []byte, point []float32, axes, ends []uint32, words, weights []float32)")
	point, weights := pointer("point"), pointer("weights")
	t := terms{pointer("axes"), pointer("words"), zeroed()}
	s.eachSubQuantizer(func(number, end reg.Register) {
		again := terms{t.axes, copied(t.words), copied(t.term)}
		t.upTo("term", end, func(axis reg.Register) {
			VBROADCASTSS(indexed(point, axis, 4), s.v(value))
			VBROADCASTSS(indexed(weights, axis, 4), s.v(weight))
			for part := range s.parts(words) {
				VSUBPS(at(t.words, part*s.bytes()), s.v(value), s.v(gap))
				VMULPS(s.v(gap), s.v(gap), s.v(gap))
				VFMADD231PS(s.v(gap), s.v(weight), s.v(part))
			}
		})
		best := s.firstLeast(s.parts(words))
		MOVB(best.As8(), indexed(pointer("codes"), number, 1))
		again.upTo("subtract", end, func(axis reg.Register) {
			VMOVSS(indexed(point, axis, 4), xmm(value))
			VSUBSS(indexed(again.words, best, 4), xmm(value), xmm(value))
			VMOVSS(xmm(value), indexed(point, axis, 4))
		})
	})
	finish()
}
