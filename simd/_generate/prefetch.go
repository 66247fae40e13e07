package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func prefetch() {
	TEXT("prefetchSSE", NOSPLIT, "func(rows []byte, rowBytes int, ids []uint32)")
	Pragma("noescape")
	rows, rowBytes, ids, i := pointer("rows"), integer("rowBytes"), pointer("ids"), zeroed()
	last := GP64()
	MOVQ(U32(128), last)
	CMPQ(rowBytes, last)
	CMOVQLT(rowBytes, last)
	LEAQ(indexed(rows, last, 1).Offset(-1), last)
	loop("row", i, length("ids"), 1, func() {
		offset := GP64()
		MOVL(indexed(ids, i, 4), offset.As32())
		IMULQ(rowBytes, offset)
		PREFETCHT0(indexed(rows, offset, 1))
		PREFETCHT0(indexed(last, offset, 1))
	})
	RET()
}
