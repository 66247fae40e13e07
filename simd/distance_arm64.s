#include "textflag.h"
#include "neon_arm64.h"
#include "elements_arm64.h"

// A metric adds the terms of a row's elements (from V4) and the query's (from
// V16) to the sums (from V0), for one register or for four.
#define DOT1 VFMLA V16.S4, V4.S4, V0.S4
#define DOT4 \
	DOT1; \
	VFMLA V17.S4, V5.S4, V1.S4; \
	VFMLA V18.S4, V6.S4, V2.S4; \
	VFMLA V19.S4, V7.S4, V3.S4

#define SQUARED_L2_1 FSUB(16, 4, 4); VFMLA V4.S4, V4.S4, V0.S4
#define SQUARED_L2_4 \
	EACH_PAIR(FSUB, 16, 4, 4); \
	VFMLA V4.S4, V4.S4, V0.S4; \
	VFMLA V5.S4, V5.S4, V1.S4; \
	VFMLA V6.S4, V6.S4, V2.S4; \
	VFMLA V7.S4, V7.S4, V3.S4

#define QUERY16 VLD1.P 64(R3), [V16.S4, V17.S4, V18.S4, V19.S4]
#define QUERY4  VLD1.P 16(R3), [V16.S4]
#define QUERY1  FMOVS.P 4(R3), F16

// DISTANCES is the body of a distanceKernel for elements of 1<<shift bytes.
//
//	R0 place in the row   R2 elements left   R3 place in the query
//	R4 out     R5 len(out)   R6 query      R7 len(query)   R8 rows
//	R9 ids     R10 len(ids)  R11 row size  R12 rows done
#define DISTANCES(shift, LOAD16, LOAD4, LOAD1, METRIC4, METRIC1) \
	MOVD    out_base+0(FP), R4; \
	MOVD    out_len+8(FP), R5; \
	MOVD    query_base+24(FP), R6; \
	MOVD    query_len+32(FP), R7; \
	MOVD    rows_base+48(FP), R8; \
	MOVD    ids_base+72(FP), R9; \
	MOVD    ids_len+80(FP), R10; \
	LSL     $shift, R7, R11; \
	MOVD    ZR, R12; \
row: \
	MOVD    R12, R0; \
	CBZ     R10, chosen; \
	MOVWU   (R9)(R12<<2), R0; \
chosen: \
	MADD    R11, R8, R0, R0; \
	MOVD    R7, R2; \
	MOVD    R6, R3; \
	CLEAR(V0, V1, V2, V3); \
	STEPS(16, by16, after16, LOAD16; QUERY16; METRIC4); \
	STEPS(4, by4, after4, LOAD4; QUERY4; METRIC1); \
	STEPS(1, by1, after1, LOAD1; QUERY1; METRIC1); \
	FADD(1, 0, 0); FADD(3, 2, 2); FADD(2, 0, 0); \
	FADDP(0, 0, 0); FADDP(0, 0, 0); \
	FMOVS.P F0, 4(R4); \
	ADD     $1, R12; \
	CMP     R5, R12; \
	BLT     row; \
	RET

TEXT ·squaredL2Float32NEON(SB), NOSPLIT, $0-96
	DISTANCES(2, LOAD16_FLOAT32, LOAD4_FLOAT32, LOAD1_FLOAT32, SQUARED_L2_4, SQUARED_L2_1)

TEXT ·squaredL2Float16NEON(SB), NOSPLIT, $0-96
	DISTANCES(1, LOAD16_FLOAT16, LOAD4_FLOAT16, LOAD1_FLOAT16, SQUARED_L2_4, SQUARED_L2_1)

TEXT ·squaredL2Uint8NEON(SB), NOSPLIT, $0-96
	DISTANCES(0, LOAD16_UINT8, LOAD4_UINT8, LOAD1_UINT8, SQUARED_L2_4, SQUARED_L2_1)

TEXT ·squaredL2Int8NEON(SB), NOSPLIT, $0-96
	DISTANCES(0, LOAD16_INT8, LOAD4_INT8, LOAD1_INT8, SQUARED_L2_4, SQUARED_L2_1)

TEXT ·dotFloat32NEON(SB), NOSPLIT, $0-96
	DISTANCES(2, LOAD16_FLOAT32, LOAD4_FLOAT32, LOAD1_FLOAT32, DOT4, DOT1)

TEXT ·dotFloat16NEON(SB), NOSPLIT, $0-96
	DISTANCES(1, LOAD16_FLOAT16, LOAD4_FLOAT16, LOAD1_FLOAT16, DOT4, DOT1)

TEXT ·dotUint8NEON(SB), NOSPLIT, $0-96
	DISTANCES(0, LOAD16_UINT8, LOAD4_UINT8, LOAD1_UINT8, DOT4, DOT1)

TEXT ·dotInt8NEON(SB), NOSPLIT, $0-96
	DISTANCES(0, LOAD16_INT8, LOAD4_INT8, LOAD1_INT8, DOT4, DOT1)
