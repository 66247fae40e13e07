#include "textflag.h"

// func prefetchNEON(rows []byte, rowBytes int, ids []uint32)
TEXT ·prefetchNEON(SB), NOSPLIT, $0-56
	MOVD rows_base+0(FP), R0
	MOVD rowBytes+24(FP), R1
	MOVD ids_base+32(FP), R2
	MOVD ids_len+40(FP), R3
	CBZ  R3, done

row:
	MOVWU.P 4(R2), R4
	MADD    R1, R0, R4, R4
	PRFM    (R4), PLDL1KEEP
	PRFM    64(R4), PLDL1KEEP
	SUBS    $1, R3
	BNE     row

done:
	RET
