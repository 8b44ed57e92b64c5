package schema

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/waybill-project/waybill/internal/base/rawjson"
)

// The compiler's time grows with the square of the subschemas, and it keeps the whole path to each.
const (
	maxSubschemas   = 4000
	maxPointerBytes = 1024
)

// outline holds where each value is in a schema's text, by its JSON pointer.
// The compiled schema has lost that, and with it the author's order.
type outline map[string]span

type span struct {
	start, end int
	// members holds the pointers of an object's or array's values, in order.
	members []string
}

var (
	escapeKey   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapeKey = strings.NewReplacer("~0", "~", "~1", "/")
)

func lastKey(pointer string) string {
	return unescapeKey.Replace(pointer[strings.LastIndexByte(pointer, '/')+1:])
}

// outlineOf also refuses a text that would be too costly to compile.
func outlineOf(text []byte) (outline, error) {
	r := outliner{text: text, outline: outline{}}
	_, err := r.read("", 0)
	return r.outline, err
}

type outliner struct {
	text       []byte
	outline    outline
	subschemas int
}

func (r *outliner) read(pointer string, start int) (end int, err error) {
	if len(pointer) > maxPointerBytes {
		return 0, refuse("the path that begins #%.80s is over %d bytes long, which is the limit", pointer, maxPointerBytes)
	}
	if _, repeated := r.outline[pointer]; repeated {
		return 0, refuse("has the key %.200q twice", "#"+pointer)
	}
	first, found := r.text[start], span{start: start}
	if first == '{' || first == 't' || first == 'f' {
		if r.subschemas++; r.subschemas > maxSubschemas {
			return 0, refuse("has over %d objects and booleans, which is the limit", maxSubschemas)
		}
	}
	if first == '{' || first == '[' {
		found.members, found.end, err = r.readMembers(pointer, start)
	} else {
		found.end = rawjson.End(r.text, start)
	}
	if isNumber := first == '-' || '0' <= first && first <= '9'; isNumber && digits(json.Number(r.text[start:found.end])) > maxDigits {
		return 0, refuse("the number at %.200q has over %d digits when written out, which is the limit", "#"+pointer, maxDigits)
	}
	r.outline[pointer] = found
	return found.end, err
}

func (r *outliner) readMembers(pointer string, start int) (members []string, end int, err error) {
	at := rawjson.Skip(r.text, start+1)
	for r.text[at] != '}' && r.text[at] != ']' {
		key := strconv.Itoa(len(members))
		if r.text[start] == '{' {
			keyEnd := rawjson.End(r.text, at)
			_ = json.Unmarshal(r.text[at:keyEnd], &key) // the text is valid
			at = rawjson.Skip(r.text, keyEnd)
		}
		member := pointer + "/" + escapeKey.Replace(key)
		if at, err = r.read(member, at); err != nil {
			return nil, 0, err
		}
		members, at = append(members, member), rawjson.Skip(r.text, at)
	}
	return members, at + 1, nil
}
