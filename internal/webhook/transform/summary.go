package transform

import (
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/waybill-project/waybill/internal/base/rawjson"
)

// A summary has up to mostLines lines of up to lineLimit characters. An object
// that is nested deeper than mostDepth stays JSON.
const (
	mostLines = 30
	lineLimit = 300
	mostDepth = 3
)

// Summary is a payload for people to read: a line for each field, as in "customer.name: Zoë". It is never empty.
func Summary(payload []byte) string {
	lines := appendFields(nil, "", payload, 0)
	if len(lines) > mostLines {
		lines = append(lines[:mostLines], "…")
	}
	return strings.Join(lines, "\n")
}

func appendFields(lines []string, path string, value []byte, depth int) []string {
	before := len(lines)
	if depth < mostDepth {
		for key, field := range rawjson.Members(value) {
			if len(lines) > mostLines {
				break
			}
			lines = appendFields(lines, path+"."+readable(key), field, depth+1)
		}
	}
	if len(lines) > before {
		return lines
	}
	line := readable(value)
	if path != "" {
		line = path[1:] + ": " + line
	}
	return append(lines, fit(line, lineLimit, strings.NewReplacer()))
}

// readable is the start of a value on one line: a string's text, or else its JSON.
func readable(value []byte) string {
	var text string
	if value[0] != '"' || json.Unmarshal(value, &text) != nil || strings.TrimSpace(text) == "" {
		text = string(value[:min(len(value), 8*lineLimit)])
	}
	words := strings.FieldsFunc(text[:min(len(text), 8*lineLimit)], func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	if len(words) == 0 {
		return "…"
	}
	return strings.ToValidUTF8(strings.Join(words, " "), "")
}

// fit escapes text, and cuts it to a limit without cutting an escape. It counts in
// UTF-16 units, which is the strictest way that a service counts.
func fit(text string, limit int, escapes *strings.Replacer) string {
	var out strings.Builder
	used, cut := 0, 0
	for _, r := range text {
		escaped := escapes.Replace(string(r))
		for _, part := range escaped {
			used += utf16.RuneLen(part)
		}
		if used > limit {
			return out.String()[:cut] + "…"
		}
		out.WriteString(escaped)
		if used < limit {
			cut = out.Len()
		}
	}
	return out.String()
}
