#include "textflag.h"
#include "neon_arm64.h"
#include "elements_arm64.h"

#define STORE16 VST1.P [V4.S4, V5.S4, V6.S4, V7.S4], 64(R3)
#define STORE4  VST1.P [V4.S4], 16(R3)
#define STORE1  FMOVS.P F4, 4(R3)

// DECODE is the body of func(dst []float32, src []byte).
#define DECODE(LOAD16, LOAD4, LOAD1) \
	MOVD dst_base+0(FP), R3; \
	MOVD dst_len+8(FP), R2; \
	MOVD src_base+24(FP), R0; \
	STEPS(16, by16, after16, LOAD16; STORE16); \
	STEPS(4, by4, after4, LOAD4; STORE4); \
	STEPS(1, by1, after1, LOAD1; STORE1); \
	RET

// COMBINE sets registers from V4, which hold a, to V0*a + V1*b, with b at R4.
#define COMBINE16 \
	VLD1.P 64(R4), [V16.S4, V17.S4, V18.S4, V19.S4]; \
	EACH_WITH(FMUL, 0, 4, 4); \
	EACH_WITH(FMLA0, 1, 16, 4)
#define COMBINE1 FMOVS.P 4(R4), F16; FMUL(0, 4, 4); FMLA0(1, 16, 4)

TEXT ·decodeFloat32NEON(SB), NOSPLIT, $0-48
	DECODE(LOAD16_FLOAT32, LOAD4_FLOAT32, LOAD1_FLOAT32)

TEXT ·decodeFloat16NEON(SB), NOSPLIT, $0-48
	DECODE(LOAD16_FLOAT16, LOAD4_FLOAT16, LOAD1_FLOAT16)

TEXT ·decodeUint8NEON(SB), NOSPLIT, $0-48
	DECODE(LOAD16_UINT8, LOAD4_UINT8, LOAD1_UINT8)

TEXT ·decodeInt8NEON(SB), NOSPLIT, $0-48
	DECODE(LOAD16_INT8, LOAD4_INT8, LOAD1_INT8)

// func combineNEON(dst, a, b []float32, scaleA, scaleB float32)
TEXT ·combineNEON(SB), NOSPLIT, $0-80
	MOVD  dst_base+0(FP), R3
	MOVD  dst_len+8(FP), R2
	MOVD  a_base+24(FP), R0
	MOVD  b_base+48(FP), R4
	FMOVS scaleA+72(FP), F0
	FMOVS scaleB+76(FP), F1
	VDUP  V0.S[0], V0.S4
	STEPS(16, by16, after16, LOAD16_FLOAT32; COMBINE16; STORE16)
	STEPS(1, by1, after1, LOAD1_FLOAT32; COMBINE1; STORE1)
	RET
