// Loading rows as float32. For each element type, LOAD16 fills V4 to V7, LOAD4
// fills V4, and LOAD1 fills lane 0 of V4 and zeroes its other lanes. They read
// exactly those elements at R0, advance it, and may overwrite R1.

#define LOAD16_FLOAT32 VLD1.P 64(R0), [V4.S4, V5.S4, V6.S4, V7.S4]
#define LOAD4_FLOAT32  VLD1.P 16(R0), [V4.S4]
#define LOAD1_FLOAT32  FMOVS.P 4(R0), F4

#define LOAD16_FLOAT16 \
	VLD1.P 32(R0), [V6.H8, V7.H8]; \
	FCVTL(6, 4); FCVTL2(6, 5); FCVTL(7, 6); FCVTL2(7, 7)
#define LOAD4_FLOAT16 FMOVD.P 8(R0), F4; FCVTL(4, 4)
#define LOAD1_FLOAT16 MOVHU.P 2(R0), R1; FMOVS R1, F4; FCVTL(4, 4)

// INT16_TO_FLOAT32 finishes a LOAD16 whose elements are in V6 and V7.
#define INT16_TO_FLOAT32 \
	SXTLH(6, 4); SXTLH2(6, 5); SXTLH(7, 6); SXTLH2(7, 7); \
	EACH(SCVTF, 4, 4)

#define LOAD16_UINT8 \
	VLD1.P 16(R0), [V7.B16]; \
	VUXTL  V7.B8, V6.H8; \
	VUXTL2 V7.B16, V7.H8; \
	INT16_TO_FLOAT32
#define LOAD4_UINT8 FMOVS.P 4(R0), F4; VUXTL V4.B8, V4.H8; SXTLH(4, 4); SCVTF(4, 4)
#define LOAD1_UINT8 MOVBU.P 1(R0), R1; SCVTFWS R1, F4

#define LOAD16_INT8 \
	VLD1.P 16(R0), [V7.B16]; \
	SXTLB(7, 6); SXTLB2(7, 7); \
	INT16_TO_FLOAT32
#define LOAD4_INT8 FMOVS.P 4(R0), F4; SXTLB(4, 4); SXTLH(4, 4); SCVTF(4, 4)
#define LOAD1_INT8 MOVB.P 1(R0), R1; SCVTFWS R1, F4

// STEPS runs body for as long as R2 counts at least width elements, and takes
// them off it. The two labels must be new to the function.
#define STEPS(width, again, done, body) \
	SUBS $width, R2; \
	BLT  done; \
again: \
	body; \
	SUBS $width, R2; \
	BGE  again; \
done: \
	ADD  $width, R2
