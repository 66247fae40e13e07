#include "textflag.h"
#include "neon_arm64.h"
#include "elements_arm64.h"

// A 16-bit sum holds this many table entries without overflowing.
#define WIDEN_EVERY 256

// LOOK_UP adds the table entries for one code byte of 16 rows to 16-bit sums:
// the low nibbles' to V4 and V5, the high nibbles' to V6 and V7.
#define LOOK_UP(codes, lowTable, highTable) \
	VAND    V30.B16, codes.B16, V8.B16; \
	VUSHR   $4, codes.B16, V9.B16; \
	VTBL    V8.B16, [lowTable.B16], V8.B16; \
	VTBL    V9.B16, [highTable.B16], V9.B16; \
	VUADDW  V8.B8, V4.H8, V4.H8; \
	VUADDW2 V8.B16, V5.H8, V5.H8; \
	VUADDW  V9.B8, V6.H8, V6.H8; \
	VUADDW2 V9.B16, V7.H8, V7.H8

// WIDEN adds 16-bit sums to the 32-bit sums in V0 to V3.
#define WIDEN(first, second) \
	VUADDW  first.H4, V0.S4, V0.S4; \
	VUADDW2 first.H8, V1.S4, V1.S4; \
	VUADDW  second.H4, V2.S4, V2.S4; \
	VUADDW2 second.H8, V3.S4, V3.S4

// func scanNEON(blocks []byte, count, codeBytes int, table []byte, terms *[4]float32, ahead []int32, estimates []float32, hits []uint32) int
//
//	R0 block   R1 count   R2 codeBytes   R3, R4 the table's halves
//	R5 the prefetch's lead  R6 estimates   R7 hits   R8 position   R9 blocks with a hit
//	V26 bias   V27 scale   V28 step   V29 limit   V30 nibble mask
TEXT ·scanNEON(SB), NOSPLIT, $0-152
	MOVD  blocks_base+0(FP), R0
	MOVD  count+24(FP), R1
	MOVD  codeBytes+32(FP), R2
	MOVD  table_base+40(FP), R3
	MOVD  table_len+48(FP), R4
	ADD   R4>>1, R3, R4
	MOVD  terms+64(FP), R5
	VLD4R (R5), [V26.S4, V27.S4, V28.S4, V29.S4]
	MOVD  estimates_base+96(FP), R6
	MOVD  hits_base+120(FP), R7
	MOVD  ZR, R8
	MOVD  ZR, R9
	VMOVI $15, V30.B16
	LOAD_LANE_BITS

block:
	// R5 = (ahead[position] - position) blocks, in bytes.
	MOVD ahead_base+72(FP), R5
	MOVW (R5)(R8<<2), R5
	SUB  R8, R5
	ADD  $1, R2, R15
	MUL  R15, R5
	LSL  $4, R5

	MOVD R0, R10 // next codes
	MOVD R3, R11 // next low tables
	MOVD R4, R12 // next high tables
	MOVD R2, R13 // code bytes left
	CLEAR(V0, V1, V2, V3)

stretch:
	// R14 = the code bytes to sum before widening.
	MOVD $WIDEN_EVERY, R14
	CMP  R14, R13
	CSEL LT, R13, R14, R14
	SUB  R14, R13
	CLEAR(V4, V5, V6, V7)

fourBytes:
	// The last step may run past the codes, where the table's padding adds zero.
	ADD    R5, R10, R15
	PRFM   (R15), PLDL1KEEP
	VLD1.P 64(R10), [V12.B16, V13.B16, V14.B16, V15.B16]
	VLD1.P 64(R11), [V16.B16, V17.B16, V18.B16, V19.B16]
	VLD1.P 64(R12), [V20.B16, V21.B16, V22.B16, V23.B16]
	LOOK_UP(V12, V16, V20)
	LOOK_UP(V13, V17, V21)
	LOOK_UP(V14, V18, V22)
	LOOK_UP(V15, V19, V23)
	SUBS   $4, R14
	BGT    fourBytes

	WIDEN(V4, V5)
	WIDEN(V6, V7)
	CBNZ R13, stretch

	// V4 to V7 = the corrections, after which R0 is at the next block.
	ADD R2<<4, R0
	LOAD16_UINT8

	// V12 to V15 = bias + scale*sum + step*correction.
	EACH(SCVTF, 0, 0)
	VMOV V26.B16, V12.B16
	VMOV V26.B16, V13.B16
	VMOV V26.B16, V14.B16
	VMOV V26.B16, V15.B16
	EACH_WITH(FMLA0, 27, 0, 12)
	EACH_WITH(FMLA0, 28, 4, 12)

	// Always store, and count only blocks with a hit: a branch would be mispredicted.
	ADD  R9<<6, R6, R15
	VST1 [V12.S4, V13.S4, V14.S4, V15.S4], (R15)
	FCMGE(12, 29, 0)
	FCMGE(13, 29, 1)
	FCMGE(14, 29, 2)
	FCMGE(15, 29, 3)
	LANE_MASK(V0, V1, V2, V3, R14)
	ORR  R8<<16, R14, R15
	MOVW R15, (R7)(R9<<2)
	CMP  $0, R14
	CINC NE, R9, R9

	ADD $1, R8
	CMP R1, R8
	BLT block

	MOVD R9, ret+144(FP)
	RET
