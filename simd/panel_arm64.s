#include "textflag.h"
#include "neon_arm64.h"

// The bytes in one step of a panel's depth, and in half of its columns.
#define PANEL_BYTES 128
#define HALF_BYTES  64

// MULTIPLY_ROW adds a row's value at depth R9, times the panel's 16 values in
// V0 to V3, to the four registers that start at sums.
#define MULTIPLY_ROW(row, sums) \
	FMOVS (row)(R9<<2), F4; \
	EACH_WITH(FMLA0, 4, 0, sums)

// func tileNEON(out []float32, outStride int, rows []float32, rowStride int, panel, bias []float32)
//
// The 12 by 32 tile is computed a quarter at a time, since the sums of 6 rows
// by 16 columns fill V8 to V31.
//
//	R0 out   R1 outStride and R3 rowStride, in bytes   R4 panel   R5 depth   R6 bias
//	R2 groups of rows left   R7 the columns' offset in bytes   R10 to R15 rows
TEXT ·tileNEON(SB), NOSPLIT, $0-112
	MOVD out_base+0(FP), R0
	MOVD outStride+24(FP), R1
	MOVD rows_base+32(FP), R10
	MOVD rowStride+56(FP), R3
	MOVD panel_base+64(FP), R4
	MOVD panel_len+72(FP), R5
	MOVD bias_base+88(FP), R6
	LSL  $2, R1
	LSL  $2, R3
	LSR  $5, R5
	MOVD $2, R2
	MOVD $PANEL_BYTES, R19

sixRows:
	ADD  R3, R10, R11
	ADD  R3, R11, R12
	ADD  R3, R12, R13
	ADD  R3, R13, R14
	ADD  R3, R14, R15
	MOVD ZR, R7

sixteenColumns:
	ADD  R7, R6, R8
	VLD1 (R8), [V8.S4, V9.S4, V10.S4, V11.S4]
	VLD1 (R8), [V12.S4, V13.S4, V14.S4, V15.S4]
	VLD1 (R8), [V16.S4, V17.S4, V18.S4, V19.S4]
	VLD1 (R8), [V20.S4, V21.S4, V22.S4, V23.S4]
	VLD1 (R8), [V24.S4, V25.S4, V26.S4, V27.S4]
	VLD1 (R8), [V28.S4, V29.S4, V30.S4, V31.S4]
	ADD  R7, R4, R8
	MOVD ZR, R9

depth:
	VLD1.P (R8)(R19), [V0.S4, V1.S4, V2.S4, V3.S4]
	MULTIPLY_ROW(R10, 8)
	MULTIPLY_ROW(R11, 12)
	MULTIPLY_ROW(R12, 16)
	MULTIPLY_ROW(R13, 20)
	MULTIPLY_ROW(R14, 24)
	MULTIPLY_ROW(R15, 28)
	ADD    $1, R9
	CMP    R5, R9
	BLT    depth

	ADD    R7, R0, R8
	VST1.P [V8.S4, V9.S4, V10.S4, V11.S4], (R8)(R1)
	VST1.P [V12.S4, V13.S4, V14.S4, V15.S4], (R8)(R1)
	VST1.P [V16.S4, V17.S4, V18.S4, V19.S4], (R8)(R1)
	VST1.P [V20.S4, V21.S4, V22.S4, V23.S4], (R8)(R1)
	VST1.P [V24.S4, V25.S4, V26.S4, V27.S4], (R8)(R1)
	VST1.P [V28.S4, V29.S4, V30.S4, V31.S4], (R8)(R1)
	ADD    $HALF_BYTES, R7
	CMP    $PANEL_BYTES, R7
	BLT    sixteenColumns

	SUB  $HALF_BYTES, R8, R0 // the stores left R8 in the second half of the next row
	ADD  R3, R15, R10
	SUB  $1, R2
	CBNZ R2, sixRows
	RET

// LOAD32 loads the next 32 values at R2 into V0 to V7.
#define LOAD32 \
	VLD1.P 64(R2), [V0.S4, V1.S4, V2.S4, V3.S4]; \
	VLD1.P 64(R2), [V4.S4, V5.S4, V6.S4, V7.S4]

// MASK32 turns a comparison in V0 to V7 into 32 bits of R3.
#define MASK32 \
	LANE_MASK(V0, V1, V2, V3, R3); \
	LANE_MASK(V4, V5, V6, V7, R4); \
	ORR R4<<16, R3

// func argMinNEON(best []uint32, values []float32)
TEXT ·argMinNEON(SB), NOSPLIT, $0-48
	MOVD best_base+0(FP), R0
	MOVD best_len+8(FP), R1
	MOVD values_base+24(FP), R2
	LOAD_LANE_BITS
	CBZ  R1, done

next:
	LOAD32
	LEAST_LANES(0, 16)
	LEAST_LANES(4, 17)
	FMINNM(17, 16, 16)
	FMINNMV(16, 16)
	VDUP   V16.S[0], V16.S4
	EACH_WITH(FCMEQ, 16, 0, 0)
	EACH_WITH(FCMEQ, 16, 4, 4)
	MASK32
	FIRST_BIT(R3)
	MOVW.P R3, 4(R0)
	SUB    $1, R1
	CBNZ   R1, next

done:
	RET

// func signMasksNEON(masks []uint32, values []float32)
TEXT ·signMasksNEON(SB), NOSPLIT, $0-48
	MOVD masks_base+0(FP), R0
	MOVD masks_len+8(FP), R1
	MOVD values_base+24(FP), R2
	LOAD_LANE_BITS
	CBZ  R1, done

next:
	LOAD32
	EACH(CMLT0, 0, 0)
	EACH(CMLT0, 4, 4)
	MASK32
	MOVW.P R3, 4(R0)
	SUB    $1, R1
	CBNZ   R1, next

done:
	RET
