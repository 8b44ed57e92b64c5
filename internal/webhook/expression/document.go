package expression

import (
	"bytes"
	"encoding/json"
	"strconv"
	"sync"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/waybill-project/waybill/internal/base/rawjson"
)

// A document keeps the first keptValues values that it builds. After those it
// keeps only values that took over cheapUnits to build, so a loop over many
// small ones leaves nothing behind, and reading a large one again is free.
const (
	keptValues = 1024
	cheapUnits = 16
)

// document is a payload with an index of 8 bytes for each value. A value is built
// when an expression reads it, one level deep. A whole tree of Go values can be a
// hundred times the size of its text.
type document struct {
	text []byte
	// entries lists every value and key, in the order of the text.
	entries []entry

	mu   sync.Mutex
	kept map[node]ref.Val
}

// node is an index into a document's entries.
type node int32

type entry struct {
	offset int32
	// next is the first node that is not inside this one.
	next node
}

// payloadPart is an object or a list of the payload.
type payloadPart interface {
	text() []byte
}

type payloadObject struct {
	traits.Mapper
	span
}

type payloadList struct {
	traits.Lister
	span
}

type span struct {
	document *document
	node     node
}

func (s span) text() []byte { return s.document.token(s.node) }

// newDocument indexes valid JSON.
func newDocument(text []byte) *document {
	entries := make([]entry, 0, rawjson.MaxValues(text))
	var open []node
	for at := rawjson.Skip(text, 0); at < len(text); at = rawjson.Skip(text, at) {
		n := node(len(entries))
		switch text[at] {
		case '{', '[':
			entries, open = append(entries, entry{offset: int32(at)}), append(open, n)
			at++
		case '}', ']':
			entries[open[len(open)-1]].next, open = n, open[:len(open)-1]
			at++
		default:
			entries = append(entries, entry{int32(at), n + 1})
			at = rawjson.End(text, at)
		}
	}
	return &document{text: text, entries: entries, kept: map[node]ref.Val{}}
}

// NativeToValue makes a document a types.Adapter. CEL calls it on each item that
// it reads from a list or a map.
func (d *document) NativeToValue(item any) ref.Val {
	if n, ok := item.(node); ok {
		return d.value(n)
	}
	return types.DefaultTypeAdapter.NativeToValue(item)
}

func (d *document) value(n node) ref.Val {
	d.mu.Lock()
	defer d.mu.Unlock()
	if v, ok := d.kept[n]; ok {
		return v
	}
	v, units := d.build(n)
	if units > cheapUnits || len(d.kept) < keptValues {
		d.kept[n] = v
	}
	return v
}

// build returns a value, and the work that it took in the units of maxCost.
func (d *document) build(n node) (v ref.Val, units int) {
	switch d.text[d.entries[n].offset] {
	case '{':
		return d.object(n)
	case '[':
		return d.list(n)
	case 't':
		return types.True, 0
	case 'f':
		return types.False, 0
	case 'n':
		return types.NullValue, 0
	case '"':
		quoted := d.token(n)
		return types.String(unquote(quoted)), len(quoted) / bytesPerUnit
	}
	digits := d.token(n)
	return number(string(digits)), len(digits) / bytesPerUnit
}

func (d *document) object(n node) (v ref.Val, units int) {
	fields := map[string]node{}
	for key := n + 1; key < d.entries[n].next; key = d.entries[key+1].next {
		quoted := d.token(key)
		fields[unquote(quoted)] = key + 1
		units += 1 + len(quoted)/bytesPerUnit
	}
	return payloadObject{types.NewDynamicMap(d, fields), span{d, n}}, units
}

func (d *document) list(n node) (v ref.Val, units int) {
	size := 0
	for item := n + 1; item < d.entries[n].next; item = d.entries[item].next {
		size++
	}
	items := make([]node, 0, size)
	for item := n + 1; item < d.entries[n].next; item = d.entries[item].next {
		items = append(items, item)
	}
	return payloadList{types.NewDynamicList(d, items), span{d, n}}, size
}

func (d *document) token(n node) []byte {
	start := int(d.entries[n].offset)
	return d.text[start:rawjson.End(d.text, start)]
}

func unquote(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 && utf8.Valid(quoted) {
		return string(quoted[1 : len(quoted)-1])
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // it is a valid JSON string
	return text
}

func number(digits string) ref.Val {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return types.Int(n)
	}
	if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return types.Uint(n)
	}
	n, _ := strconv.ParseFloat(digits, 64) // past its range it is an infinity, which still compares
	return types.Double(n)
}
