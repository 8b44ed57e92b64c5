package store

import (
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// The pipeline passes each column of a group as an array. pgx encodes an array's elements one by one through
// interfaces, with an allocation for each, into a buffer that grows as it goes. These codecs do it directly.
func registerArrays(types *pgtype.Map) {
	registerArray(types, pgtype.TextArrayOID, func(s string) int { return len(s) }, func(buf []byte, s string) []byte { return append(buf, s...) })
	registerArray(types, pgtype.ByteaArrayOID, byteaSize, func(buf, b []byte) []byte { return append(buf, b...) })
	registerArray(types, pgtype.Int4ArrayOID, func(int32) int { return 4 }, func(buf []byte, n int32) []byte { return binary.BigEndian.AppendUint32(buf, uint32(n)) })
	registerArray(types, pgtype.Int8ArrayOID, func(int64) int { return 8 }, func(buf []byte, n int64) []byte { return binary.BigEndian.AppendUint64(buf, uint64(n)) })
}

// null is the size of an element that is NULL.
const null = -1

func byteaSize(b []byte) int {
	if b == nil {
		return null
	}
	return len(b)
}

func registerArray[T any](types *pgtype.Map, oid uint32, size func(T) int, put func([]byte, T) []byte) {
	general, _ := types.TypeForOID(oid) // pgx has all four
	types.RegisterType(&pgtype.Type{Name: general.Name, OID: oid, Codec: arrayCodec[T]{general.Codec.(*pgtype.ArrayCodec), size, put}})
}

type arrayCodec[T any] struct {
	*pgtype.ArrayCodec
	size func(T) int
	put  func([]byte, T) []byte
}

func (c arrayCodec[T]) PlanEncode(types *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, plain := value.([]T); plain && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.ArrayCodec.PlanEncode(types, oid, format, value)
}

// Encode writes Postgres's binary form. The header has the number of dimensions, a flag
// that the server ignores, the elements' type, and the length and first index.
func (c arrayCodec[T]) Encode(value any, buf []byte) ([]byte, error) {
	elements := value.([]T)
	if elements == nil {
		return nil, nil
	}
	header := [...]uint32{1, 0, c.ElementType.OID, uint32(len(elements)), 1}
	total := 4 * (len(header) + len(elements))
	for _, e := range elements {
		total += max(0, c.size(e))
	}
	buf = slices.Grow(buf, total)
	for _, word := range header {
		buf = binary.BigEndian.AppendUint32(buf, word)
	}
	for _, e := range elements {
		buf = c.put(binary.BigEndian.AppendUint32(buf, uint32(c.size(e))), e)
	}
	return buf, nil
}
