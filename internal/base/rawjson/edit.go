package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// The edits here take valid JSON. They leave every other member, its place and its text as they were.

// Path is the keys that lead to a member. Each stands for every element of a list.
type Path []string

// Each is the step of a Path that is written [].
const Each = "[]"

// maxGrowth bounds what Set adds, for one value can be put into every element of a long list.
const maxGrowth = 16 << 20

var (
	pathStep    = regexp.MustCompile(`^(?:(\[\])|((?:[^.[\\]|\\.)+))(\.?)`)
	pathEscapes = regexp.MustCompile(`\\(.)`)
)

// ParsePath reads a path such as lines[].price.amount. A backslash makes the next character part of a key.
func ParsePath(text string) (path Path, err error) {
	for rest := text; ; {
		step := pathStep.FindStringSubmatch(rest)
		if step == nil {
			return nil, fmt.Errorf("%.60q is not the path of a field, such as total, customer.email or lines[].amount", text)
		}
		path, rest = append(path, step[1]+pathEscapes.ReplaceAllString(step[2], "$1")), rest[len(step[0]):]
		if rest == "" && step[1]+step[3] == "" {
			return path, nil
		}
	}
}

// Remove drops a member, if it is there.
func Remove(text []byte, path Path) []byte {
	last := len(path) - 1
	edited, _ := within(text, path[:last], func(o object) (object, error) { return o.without(path[last]), nil })
	return edited
}

// Set gives a member a value, and makes the objects on its way. A new member comes last.
func Set(text []byte, path Path, value []byte) ([]byte, error) {
	lists, added := path.afterLists(), 0
	return within(text, path[:lists], func(o object) (object, error) {
		if added += len(value); added > maxGrowth {
			return nil, errors.New("the result is too large")
		}
		return o.put(path[lists:], value, len(o))
	})
}

// Rename moves a member, if it is there, and keeps its place. It makes the objects on the
// way to the new path, and drops those that the move leaves empty.
func Rename(text []byte, from, to Path) ([]byte, error) {
	shared := 0
	for shared < min(len(from), len(to))-1 && from[shared] == to[shared] {
		shared++
	}
	if max(from.afterLists(), to.afterLists()) > shared {
		return nil, errors.New("a field cannot move into a list or out of one; both paths need the same start up to []")
	}
	return within(text, from[:shared], func(o object) (object, error) {
		rest, value, place := o.take(from[shared:])
		if value == nil {
			return o, nil
		}
		return rest.put(to[shared:], value, place)
	})
}

// afterLists is the index of the step that follows the last Each.
func (p Path) afterLists() int {
	for i, step := range slices.Backward(p) {
		if step == Each {
			return i + 1
		}
	}
	return 0
}

// within edits each object that a path leads to.
func within(text []byte, path Path, edit func(object) (object, error)) (_ []byte, err error) {
	start := Skip(text, 0)
	if len(path) > 0 && path[0] == Each && text[start] == '[' {
		var elements [][]byte
		for at := Skip(text, start+1); text[at] != ']'; {
			end := End(text, at)
			element, err := within(text[at:end], path[1:], edit)
			if err != nil {
				return nil, err
			}
			elements, at = append(elements, element), Skip(text, end)
		}
		return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]")), nil
	}
	if text[start] != '{' {
		return text, nil
	}
	o := objectOf(text)
	if len(path) == 0 {
		o, err = edit(o)
	} else if i := o.index(path[0]); i >= 0 {
		o[i].value, err = within(o[i].value, path[1:], edit)
	}
	return o.text(), err
}

type member struct{ quotedKey, value []byte }

func (m member) is(key string) bool {
	if bytes.IndexByte(m.quotedKey, '\\') < 0 {
		return string(m.quotedKey[1:len(m.quotedKey)-1]) == key
	}
	plain, _ := jsontext.AppendUnquote(nil, m.quotedKey) // half of a surrogate pair comes back as U+FFFD
	return string(plain) == key
}

type object []member

func objectOf(text []byte) (o object) {
	for at := Skip(text, Skip(text, 0)+1); text[at] != '}'; {
		keyEnd := End(text, at)
		start := Skip(text, keyEnd)
		end := End(text, start)
		o, at = append(o, member{text[at:keyEnd], text[start:end]}), Skip(text, end)
	}
	return o
}

func (o object) text() []byte {
	size := len("{}")
	for _, m := range o {
		size += len(m.quotedKey) + len(m.value) + len(":,")
	}
	text := append(make([]byte, 0, size), '{')
	for i, m := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, m.quotedKey...), ':'), m.value...)
	}
	return append(text, '}')
}

// index finds the last member with a key, which is the one that parsers keep.
func (o object) index(key string) int {
	for i, m := range slices.Backward(o) {
		if m.is(key) {
			return i
		}
	}
	return -1
}

func (o object) without(key string) object {
	return slices.DeleteFunc(o, func(m member) bool { return m.is(key) })
}

// take removes the member at a path, and says where among o's members it was. The value is nil if there is none.
func (o object) take(path Path) (rest object, value []byte, place int) {
	i := o.index(path[0])
	switch {
	case i < 0, len(path) > 1 && o[i].value[0] != '{':
		return o, nil, 0
	case len(path) == 1:
		value = o[i].value
		return o.without(path[0]), value, i
	}
	inner, value, _ := objectOf(o[i].value).take(path[1:])
	if value != nil && len(inner) == 0 {
		return o.without(path[0]), value, i
	}
	o[i].value = inner.text()
	return o, value, i + 1
}

// put sets the member at a path. If o gains a member, that is at place.
func (o object) put(path Path, value []byte, place int) (object, error) {
	i := o.index(path[0])
	if i < 0 {
		i = min(place, len(o))
		quoted, _ := jsontext.AppendQuote(nil, path[0]) // invalid UTF-8 comes back as U+FFFD
		o = slices.Insert(o, i, member{quoted, []byte("null")})
	}
	if len(path) == 1 {
		o[i].value = value
		return o, nil
	}
	var inner object
	if o[i].value[0] == '{' {
		inner = objectOf(o[i].value)
	} else if string(o[i].value) != "null" {
		return nil, fmt.Errorf("%.60q is not an object, so no field can be put into it", path[0])
	}
	inner, err := inner.put(path[1:], value, len(inner))
	o[i].value = inner.text()
	return o, err
}
