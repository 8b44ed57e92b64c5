package netpolicy

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

func escapeNonASCII(s string) string {
	if isASCII(s) {
		return s
	}
	const digits = "0123456789ABCDEF"
	escaped := make([]byte, 0, 3*len(s))
	for _, c := range []byte(s) {
		if c < utf8.RuneSelf {
			escaped = append(escaped, c)
		} else {
			escaped = append(escaped, '%', digits[c>>4], digits[c&0xf])
		}
	}
	return string(escaped)
}

// unescape decodes percent-escapes. Unlike net/url it lets a stray "%" stand
// for itself, as browsers do.
func unescape(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	plain := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '%' && i+2 < len(s) {
			if n, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				c, i = byte(n), i+2
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}
