#include "textflag.h"
#include "neon_arm64.h"

// Both walks over a codebook keep
//
//	R1 point   R2 axes   R3 next of ends   R4 sub-quantisers left
//	R5 the term's words   R6 term   R7 end of the sub-quantiser's terms   R8 axis
//
// and a sum for each of the 16 codewords in V0 to V3.

// NEXT_TERM loads a term's axis, the point's value there (F16) and the
// codewords' values (V4 to V7), and steps past it.
#define NEXT_TERM \
	MOVWU  (R2)(R6<<2), R8; \
	FMOVS  (R1)(R8<<2), F16; \
	VLD1.P 64(R5), [V4.S4, V5.S4, V6.S4, V7.S4]; \
	ADD    $1, R6

// func productsNEON(out, point []float32, axes, ends []uint32, words []float32) float32
TEXT ·productsNEON(SB), NOSPLIT, $0-124
	MOVD  out_base+0(FP), R0
	MOVD  point_base+24(FP), R1
	MOVD  axes_base+48(FP), R2
	MOVD  ends_base+72(FP), R3
	MOVD  ends_len+80(FP), R4
	MOVD  words_base+96(FP), R5
	MOVD  ZR, R6
	CLEAR(V20, V21, V22, V23) // the largest magnitudes

subQuantizer:
	MOVWU.P 4(R3), R7
	CLEAR(V0, V1, V2, V3)

term:
	NEXT_TERM
	EACH_WITH(FMLA0, 16, 4, 0)
	CMP R7, R6
	BLT term

	VST1.P [V0.S4, V1.S4, V2.S4, V3.S4], 64(R0)
	EACH(FABS, 0, 0)
	EACH_PAIR(FMAX, 0, 20, 20)
	SUB    $1, R4
	CBNZ   R4, subQuantizer

	FMAX(21, 20, 20)
	FMAX(23, 22, 22)
	FMAX(22, 20, 20)
	FMAXV(20, 20)
	FMOVS F20, ret+120(FP)
	RET

// func encodeNEON(codes []byte, point []float32, axes, ends []uint32, words, weights []float32)
TEXT ·encodeNEON(SB), NOSPLIT, $0-144
	MOVD codes_base+0(FP), R0
	MOVD point_base+24(FP), R1
	MOVD axes_base+48(FP), R2
	MOVD ends_base+72(FP), R3
	MOVD ends_len+80(FP), R4
	MOVD words_base+96(FP), R5
	MOVD weights_base+120(FP), R9
	MOVD ZR, R6
	LOAD_LANE_BITS

subQuantizer:
	MOVWU.P 4(R3), R7
	MOVD    R5, R10 // the first term's words and number, for the second pass
	MOVD    R6, R11
	CLEAR(V0, V1, V2, V3)

term:
	NEXT_TERM
	FMOVS (R9)(R8<<2), F17
	VDUP  V16.S[0], V16.S4
	EACH_WITH(FSUB, 16, 4, 4)
	EACH_PAIR(FMUL, 4, 4, 4)
	EACH_WITH(FMLA0, 17, 4, 0)
	CMP   R7, R6
	BLT   term

	// R12 = the first codeword with the least error.
	LEAST_LANES(0, 16)
	FMINNMV(16, 16)
	VDUP   V16.S[0], V16.S4
	EACH_WITH(FCMEQ, 16, 0, 0)
	LANE_MASK(V0, V1, V2, V3, R12)
	FIRST_BIT(R12)
	MOVB.P R12, 1(R0)

subtract:
	MOVWU (R2)(R11<<2), R8
	FMOVS (R1)(R8<<2), F16
	FMOVS (R10)(R12<<2), F17
	FSUBS F17, F16
	FMOVS F16, (R1)(R8<<2)
	ADD   $64, R10
	ADD   $1, R11
	CMP   R7, R11
	BLT   subtract

	SUB  $1, R4
	CBNZ R4, subQuantizer
	RET

// func quantizeNEON(dst []byte, src []float32, scale float32)
TEXT ·quantizeNEON(SB), NOSPLIT, $0-52
	MOVD  dst_base+0(FP), R0
	MOVD  src_base+24(FP), R1
	MOVD  src_len+32(FP), R2
	FMOVS scale+48(FP), F16
	VDUP  V16.S[0], V16.S4
	VMOVI $128, V17.B16
	CBZ   R2, done

next:
	VLD1.P 64(R1), [V0.S4, V1.S4, V2.S4, V3.S4]
	EACH_WITH(FMUL, 16, 0, 0)
	EACH(FCVTNS, 0, 0)
	NARROW(V0, V1, V2, V3)
	VADD   V17.B16, V0.B16, V0.B16
	VST1.P [V0.B16], 16(R0)
	SUB    $16, R2
	CBNZ   R2, next

done:
	RET
