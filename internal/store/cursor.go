package store

import (
	"bytes"
	"cmp"

	"example.com/diskann/vector"
)

// Cursor reads the ids and payloads of many rows, fastest when they rise. It is for one goroutine.
type Cursor struct {
	reader        *Reader
	ids, payloads column
}

// Cursor returns a new cursor.
func (r *Reader) Cursor() *Cursor {
	return &Cursor{r, column{space: idSpace}, column{space: payloadSpace}}
}

// ID returns the id of a named row.
func (c *Cursor) ID(row uint32) (vector.ID, error) {
	value, err := c.ids.find(c.reader, row)
	if err != nil {
		return vector.ID{}, err
	}
	return c.reader.idOf(row, value)
}

// Payload returns a row's payload, or nil. It is valid until the next call.
func (c *Cursor) Payload(row uint32) ([]byte, error) { return c.payloads.find(c.reader, row) }

// Close releases the cursor.
func (c *Cursor) Close() error {
	return c.reader.store.explain(cmp.Or(c.ids.close(), c.payloads.close()))
}

// column is a place in a space whose keys are rows.
type column struct {
	space byte
	keys  *iterator // at the first key from key on
	key   []byte
	row   uint32
}

func (c *column) find(r *Reader, row uint32) (value []byte, err error) {
	adjacent := c.keys != nil && row > c.row && row-c.row == 1 && c.found()
	if c.keys == nil {
		c.keys, err = r.iterate([]byte{c.space}, []byte{c.space + 1})
		if err != nil {
			return nil, r.store.explain(err)
		}
	}
	if c.key, c.row = rowKey(c.key[:0], c.space, row), row; adjacent {
		c.keys.Next()
	} else {
		c.keys.SeekGE(c.key)
	}
	if c.found() {
		value = c.keys.Value()
	}
	return value, r.store.explain(c.keys.Error())
}

func (c *column) found() bool { return c.keys.Valid() && bytes.Equal(c.keys.Key(), c.key) }

func (c *column) close() error {
	keys := c.keys
	if c.keys = nil; keys == nil {
		return nil
	}
	return keys.Close()
}
