package rawjson

import "bytes"

// Skip and End step through text that is known to be valid. A filter indexes every
// payload with them, and jsontext's tokens take two to fifteen times as long for that.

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
