// Package rawjson finds the parts of JSON text without copying or decoding
// them. The text must have passed json.Valid.
package rawjson

import (
	"bytes"
	"iter"
)

// Skip returns the offset of the first value, key or closing bracket at or after at.
func Skip(text []byte, at int) int {
	for at < len(text) && isSeparator(text[at]) {
		at++
	}
	return at
}

func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

// End returns the offset just after the value or key that begins at start.
func End(text []byte, start int) int {
	switch text[start] {
	case '"':
		return stringEnd(text, start)
	case '{', '[':
		return containerEnd(text, start)
	}
	at := start
	for at < len(text) && !isSeparator(text[at]) && text[at] != '}' && text[at] != ']' {
		at++
	}
	return at
}

func stringEnd(text []byte, start int) int {
	for at := start + 1; ; at++ {
		at += bytes.IndexByte(text[at:], '"')
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
}

func containerEnd(text []byte, start int) int {
	for at, depth := start, 0; ; at++ {
		switch text[at] {
		case '"':
			at = stringEnd(text, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
}

// MaxValues is an upper bound on the values and keys in a text, which need not be valid.
func MaxValues(text []byte) int {
	most := 1 // each but the first follows one of these marks
	for _, mark := range []byte(",:[{") {
		most += bytes.Count(text, []byte{mark})
	}
	return min(most, len(text)/2+1)
}

// Members yields each key of an object, with its quotes, and that key's value.
// It yields nothing for a value that is not an object.
func Members(text []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		at := Skip(text, 0)
		if text[at] != '{' {
			return
		}
		for at = Skip(text, at+1); text[at] != '}'; {
			keyEnd := End(text, at)
			start := Skip(text, keyEnd)
			end := End(text, start)
			if !yield(text[at:keyEnd], text[start:end]) {
				return
			}
			at = Skip(text, end)
		}
	}
}

// Elements yields each value of an array. It yields nothing for a value that is not an array.
func Elements(text []byte) iter.Seq[[]byte] {
	return func(yield func(value []byte) bool) {
		at := Skip(text, 0)
		if text[at] != '[' {
			return
		}
		for at = Skip(text, at+1); text[at] != ']'; {
			end := End(text, at)
			if !yield(text[at:end]) {
				return
			}
			at = Skip(text, end)
		}
	}
}
