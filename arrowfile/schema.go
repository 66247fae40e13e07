package arrowfile

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// The library allocates as many fields as a schema claims, which can end the process. So
// the claims are checked first. Like the library, these functions panic on a damaged file.

// The places of fields in Arrow's flatbuffers.
const (
	footerSchema, messageHeader  = 6, 8
	schemaFields, schemaMetadata = 6, 8
	fieldChildren, fieldMetadata = 14, 16
)

// checkFileSchema checks the end of a file:
//
//	footer | uint32 its length | magic
func checkFileSchema(file []byte) {
	end := len(file) - len(ipc.Magic) - 4
	if !bytes.HasSuffix(file, ipc.Magic) {
		panic("it ends before its footer")
	}
	checkSchema(file[end-int(binary.LittleEndian.Uint32(file[end:])):end], footerSchema)
}

// checkStreamSchema checks the start of a stream, and returns all of the stream:
//
//	0xffffffff | uint32 length | message
func checkStreamSchema(stream io.Reader) io.Reader {
	var start bytes.Buffer
	_, _ = io.CopyN(&start, stream, 8) // an error comes again with the reading
	if start.Len() < 8 || !bytes.HasPrefix(start.Bytes(), []byte{0xff, 0xff, 0xff, 0xff}) {
		panic("it does not start as one")
	}
	_, _ = io.CopyN(&start, stream, int64(binary.LittleEndian.Uint32(start.Bytes()[4:])))
	checkSchema(start.Bytes()[8:], messageHeader)
	return io.MultiReader(&start, stream)
}

func checkSchema(buffer []byte, place flatbuffers.VOffsetT) {
	root := flatbuffers.Table{Bytes: buffer, Pos: flatbuffers.GetUOffsetT(buffer)}
	left := len(buffer) / 4 // each field and each key takes at least an offset
	var check func(position flatbuffers.UOffsetT, fields, metadata flatbuffers.VOffsetT)
	check = func(position flatbuffers.UOffsetT, fields, metadata flatbuffers.VOffsetT) {
		t := flatbuffers.Table{Bytes: buffer, Pos: root.Indirect(position)}
		_, keys := vectorAt(t, metadata)
		first, count := vectorAt(t, fields)
		if left -= keys + count; left < 0 {
			panic("its schema claims more than it holds")
		}
		for i := range flatbuffers.UOffsetT(count) {
			check(first+4*i, fieldChildren, fieldMetadata)
		}
	}
	check(root.Pos+flatbuffers.UOffsetT(root.Offset(place)), schemaFields, schemaMetadata)
}

func vectorAt(t flatbuffers.Table, place flatbuffers.VOffsetT) (first flatbuffers.UOffsetT, length int) {
	offset := flatbuffers.UOffsetT(t.Offset(place))
	if offset == 0 {
		return 0, 0
	}
	return t.Vector(offset), t.VectorLen(offset)
}
