package arrowfile

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"example.com/diskann/internal/vecfile"
	"example.com/diskann/internal/vecfile/jsonvalue"
)

// The kinds of array that several types share.
type (
	stringArray interface{ Value(int) string }
	binaryArray interface{ Value(int) []byte }
)

// numberOf returns the zero value for a type that is no number. Arrow's names are NumPy's.
func numberOf(t arrow.DataType) vecfile.Number { return vecfile.Numbers[t.Name()] }

// plainType returns the type in which an extension or a dictionary keeps its values.
func plainType(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case arrow.ExtensionType:
		return plainType(t.StorageType())
	case *arrow.DictionaryType:
		return plainType(t.ValueType)
	}
	return t
}

// plainValue is plainType for one value.
func plainValue(values arrow.Array, i int) (arrow.Array, int) {
	switch values := values.(type) {
	case array.ExtensionArray:
		return plainValue(values.Storage(), i)
	case *array.Dictionary:
		if values.IsValid(i) {
			return plainValue(values.Dictionary(), values.GetValueIndex(i))
		}
	}
	return values, i
}

func describe(field arrow.Field) vecfile.Column {
	item, prefix, suffix := plainType(field.Type), "", ""
	for {
		list, isList := item.(arrow.ListLikeType)
		if !isList {
			break
		}
		item, prefix, suffix = plainType(list.Elem()), prefix+"list<", suffix+">"
	}
	c := vecfile.Column{Name: field.Name, Type: prefix + item.Name() + suffix, Stored: numberOf(item)}
	switch id := item.ID(); {
	case prefix != "" && c.Stored.Size() > 0:
		c.Form = vecfile.List
	case prefix != "" || arrow.IsNested(id):
		c.Form = vecfile.Other
	case id == arrow.STRING || id == arrow.LARGE_STRING || id == arrow.STRING_VIEW:
		c.Form = vecfile.Text
	case id == arrow.BINARY || id == arrow.LARGE_BINARY || id == arrow.BINARY_VIEW || id == arrow.FIXED_SIZE_BINARY:
		c.Form = vecfile.Bytes
	}
	return c
}

// stored returns the bytes of a run of numbers.
func stored(values arrow.Array, number vecfile.Number, from, to int) []byte {
	data := values.Data()
	return data.Buffers()[1].Bytes()[(data.Offset()+from)*number.Size() : (data.Offset()+to)*number.Size()]
}

func appendVector(elements []byte, values arrow.Array, i int) ([]byte, error) {
	values, i = plainValue(values, i)
	if values.IsNull(i) {
		return elements, vecfile.ErrNull
	}
	switch values := values.(type) {
	case stringArray:
		return vecfile.AppendText(elements, []byte(values.Value(i)))
	case binaryArray:
		return vecfile.AppendBytes(elements, values.Value(i))
	}
	list := values.(array.ListLike)
	from, to := list.ValueOffsets(i)
	items := list.ListValues()
	number := numberOf(items.DataType())
	switch {
	case from == to:
		return elements, nil
	case number.Size() == 0 && to-from > 1:
		return elements, vecfile.ErrSeveralLists
	case number.Size() == 0:
		return appendVector(elements, items, int(from))
	}
	if items.NullN() > 0 {
		for item := from; item < to; item++ {
			if items.IsNull(int(item)) {
				return elements, fmt.Errorf("dimension %d %w", item-from, vecfile.ErrNull)
			}
		}
	}
	return number.AppendElements(elements, stored(items, number, int(from), int(to)))
}

// The extension types that change what a column's values mean.
const jsonExtension, uuidExtension = "arrow.json", "arrow.uuid"

// appendJSON writes a value as the same column in Parquet would be.
func appendJSON(text []byte, values arrow.Array, i int, extension string) ([]byte, error) {
	values, i = plainValue(values, i)
	if values.IsNull(i) || values.DataType().ID() == arrow.NULL {
		return append(text, jsonvalue.Null...), nil
	}
	if number := numberOf(values.DataType()); number.Size() > 0 {
		return number.AppendJSON(text, stored(values, number, i, i+1)), nil
	}
	switch values := values.(type) {
	case *array.Boolean:
		return strconv.AppendBool(text, values.Value(i)), nil
	case stringArray:
		if extension != jsonExtension {
			return jsonvalue.AppendString(text, values.Value(i)), nil
		}
		valid, err := jsonvalue.Strict(bytes.TrimSpace([]byte(values.Value(i))))
		return append(text, valid...), err
	case binaryArray:
		if extension == uuidExtension {
			return jsonvalue.AppendUUID(text, values.Value(i)), nil
		}
		return jsonvalue.AppendBinary(text, values.Value(i)), nil
	case *array.Struct:
		return appendStruct(text, values, i)
	case *array.Map:
		return appendMap(text, values, i)
	case array.ListLike:
		return appendList(text, values, i)
	}
	return appendQuantity(text, values, i)
}

// appendQuantity appends a time or a decimal.
func appendQuantity(text []byte, values arrow.Array, i int) ([]byte, error) {
	var unit time.Duration
	if t, ok := values.DataType().(arrow.TemporalWithUnit); ok {
		unit = t.TimeUnit().Multiplier()
	}
	switch values := values.(type) {
	case *array.Timestamp:
		return jsonvalue.AppendTimestamp(text, int64(values.Value(i)), unit), nil
	case *array.Date32:
		return jsonvalue.AppendTime(text, values.Value(i).ToTime(), time.DateOnly), nil
	case *array.Date64:
		return jsonvalue.AppendTime(text, values.Value(i).ToTime(), time.DateOnly), nil
	case *array.Time32:
		return jsonvalue.AppendClock(text, int64(values.Value(i)), unit), nil
	case *array.Time64:
		return jsonvalue.AppendClock(text, int64(values.Value(i)), unit), nil
	case *array.Duration:
		return strconv.AppendInt(text, int64(values.Value(i)), 10), nil
	case *array.Decimal128:
		return jsonvalue.AppendDecimal(text, values.Value(i).BigInt(), int(values.DataType().(arrow.DecimalType).GetScale()))
	case *array.Decimal256:
		return jsonvalue.AppendDecimal(text, values.Value(i).BigInt(), int(values.DataType().(arrow.DecimalType).GetScale()))
	}
	return text, fmt.Errorf("is of the type %s, which a payload cannot hold; --payload-columns names the columns to keep", values.DataType().Name())
}

func appendStruct(text []byte, values *array.Struct, i int) (_ []byte, err error) {
	text = append(text, '{')
	for f := 0; f < values.NumField() && err == nil; f++ {
		text = jsonvalue.AppendKey(text, values.DataType().(*arrow.StructType).Field(f).Name)
		text, err = appendJSON(text, values.Field(f), i, "")
		text = append(text, ',')
	}
	return jsonvalue.Close(text, '}'), err
}

func appendMap(text []byte, values *array.Map, i int) ([]byte, error) {
	text = append(text, '{')
	for from, to := values.ValueOffsets(i); from < to; from++ {
		key, err := appendJSON(nil, values.Keys(), int(from), "")
		if err == nil {
			text, err = appendJSON(jsonvalue.AppendMapKey(text, key), values.Items(), int(from), "")
		}
		if err != nil {
			return text, err
		}
		text = append(text, ',')
	}
	return jsonvalue.Close(text, '}'), nil
}

func appendList(text []byte, values array.ListLike, i int) (_ []byte, err error) {
	text = append(text, '[')
	for from, to := values.ValueOffsets(i); from < to && err == nil; from++ {
		text, err = appendJSON(text, values.ListValues(), int(from), "")
		text = append(text, ',')
	}
	return jsonvalue.Close(text, ']'), err
}
