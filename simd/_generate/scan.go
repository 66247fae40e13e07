package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	blockRows = 16
	// Registers that hold the four ScanTerms, in their order, and the nibble mask.
	bias, scale, step, limit, nibbles = 11, 12, 13, 14, 15
)

// block is where the sums of one code block come from. The byte offset runs from
// 0 to end, where the corrections start.
type block struct {
	codes, low, high, ahead, end reg.Register
}

func (s isa) scan() {
	s.begin("scan", "(blocks []byte, count, codeBytes int, table []byte, terms *[4]float32, ahead []int32, estimates []float32, hits []uint32) int")
	terms := integer("terms")
	for i := range 4 {
		VBROADCASTSS(at(terms, 4*i), s.v(bias+i))
	}
	s.broadcastBits(0x0f0f0f0f, nibbles)
	b := block{pointer("blocks"), pointer("table"), length("table"), GP64(), integer("codeBytes")}
	SHRQ(U8(1), b.high)
	ADDQ(b.low, b.high)
	SHLQ(U8(4), b.end)
	sum := sumAVX2
	if s == avx512 {
		sum = prepareSumAVX512()
	}

	position, found := zeroed(), zeroed()
	loop("block", position, integer("count"), 1, func() {
		size := GP64()
		LEAQ(at(b.end, blockRows), size)
		MOVLQSX(indexed(pointer("ahead"), position, 4), b.ahead)
		IMULQ(size, b.ahead)
		ADDQ(pointer("blocks"), b.ahead)
		PREFETCHT0(indexed(b.ahead, size, 1).Offset(-1))
		sum(b)
		out := copied(found)
		SHLQ(U8(6), out)
		ADDQ(pointer("estimates"), out)
		mask := s.laneMask(s.parts(blockRows), func(part int, bits reg.Register) {
			const correction = 2
			VPMOVZXBD(indexed(b.codes, b.end, 1).Offset(part*s.lanes), s.v(correction))
			VCVTDQ2PS(s.v(correction), s.v(correction))
			VCVTDQ2PS(s.v(part), s.v(part))
			VFMADD213PS(s.v(bias), s.v(scale), s.v(part))
			VFMADD231PS(s.v(step), s.v(correction), s.v(part))
			VMOVUPS(s.v(part), at(out, part*s.bytes()))
			s.compare(lessOrEqual, part, limit, correction, bits)
		})
		// Always store, and count only blocks with a hit: a branch would be mispredicted.
		hit := copied(position)
		SHLQ(U8(16), hit)
		ORQ(mask, hit)
		MOVL(hit.As32(), indexed(pointer("hits"), found, 4))
		NEGQ(mask)
		ADCQ(U8(0), found)
		LEAQ(indexed(b.codes, b.end, 1).Offset(blockRows), b.codes)
	})
	Store(found, ReturnIndex(0))
	finish()
}

// prepareSumAVX512 loads constants and returns the code that leaves a block's 16
// sums in Z0. It transposes four code bytes so that each row has a 32-bit lane,
// looks all four up in one 64-entry table, and adds them with a dot product.
func prepareSumAVX512() func(block) {
	const transpose, quarters, ones = 8, 9, 10
	z := avx512.v
	order := GLOBL("transposeOrder", RODATA|NOPTR)
	for row := range blockRows {
		DATA(4*row, U32(0x30201000+0x01010101*row))
	}
	VMOVDQU64(order, z(transpose))
	avx512.broadcastBits(0x30201000, quarters)
	avx512.broadcastBits(0x01010101, ones)
	return func(b block) {
		avx512.clear(0, 1)
		offset := zeroed()
		loop("bytes", offset, b.end, 64, func() {
			PREFETCHT0(indexed(b.ahead, offset, 1))
			VPERMB(indexed(b.codes, offset, 1), z(transpose), z(2))
			VPSRLD(U8(4), z(2), z(3))
			for half, table := range []reg.Register{b.low, b.high} {
				VPTERNLOGD(U8(0xea), z(quarters), z(nibbles), z(2+half)) // a&b | c
				VPERMB(indexed(table, offset, 1), z(2+half), z(2+half))
				VPDPBUSD(z(ones), z(2+half), z(half))
			}
		})
		VPADDD(z(1), z(0), z(0))
	}
}

// sumAVX2 leaves a block's 16 sums in Y0 and Y1. It adds byte pairs as 16-bit
// words, and their high bytes apart, then takes one from the other. The words
// are widened every 128 code bytes, before they can overflow.
func sumAVX2(b block) {
	const pairs, odd, codes, shifted, entries = 2, 3, 4, 5, 6
	avx2.clear(0, 1)
	offset := zeroed()
	Label("widen")
	stop := GP64()
	LEAQ(at(offset, 128*blockRows), stop)
	CMPQ(stop, b.end)
	CMOVQGT(b.end, stop)
	avx2.clear(pairs, odd)
	loop("bytes", offset, stop, 64, func() {
		PREFETCHT0(indexed(b.ahead, offset, 1))
		for _, part := range []int{0, 32} {
			VMOVDQU(indexed(b.codes, offset, 1).Offset(part), ymm(codes))
			VPSRLW(U8(4), ymm(codes), ymm(shifted))
			for half, table := range []reg.Register{b.low, b.high} {
				VPAND(ymm(nibbles), ymm(codes+half), ymm(codes+half))
				VMOVDQU(indexed(table, offset, 1).Offset(part), ymm(entries+half))
				VPSHUFB(ymm(codes+half), ymm(entries+half), ymm(entries+half))
				VPSRLW(U8(8), ymm(entries+half), ymm(codes+half))
			}
			VPADDW(ymm(entries+1), ymm(entries), ymm(entries))
			VPADDW(ymm(codes+1), ymm(codes), ymm(codes))
			VPADDW(ymm(entries), ymm(pairs), ymm(pairs))
			VPADDW(ymm(codes), ymm(odd), ymm(odd))
		}
	})
	for _, n := range []int{pairs, odd} {
		VEXTRACTI128(U8(1), ymm(n), xmm(codes))
		VPADDW(xmm(codes), xmm(n), xmm(n))
	}
	VPSLLW(U8(8), xmm(odd), xmm(codes))
	VPSUBW(xmm(codes), xmm(pairs), xmm(pairs))
	for part, interleave := range []func(...Op){VPUNPCKLWD, VPUNPCKHWD} {
		interleave(xmm(odd), xmm(pairs), xmm(codes))
		VPMOVZXWD(xmm(codes), ymm(codes))
		VPADDD(ymm(codes), ymm(part), ymm(part))
	}
	CMPQ(offset, b.end)
	JL(LabelRef("widen"))
}
