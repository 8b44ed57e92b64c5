package netpolicy

import (
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// Limits that DNS puts on a name, in bytes.
const (
	maxName  = 253
	maxLabel = 63
)

// hostNames maps names as browsers do, which allows underscores and "ab--cd".
var hostNames = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// parseHostPort returns the host and port as they go on the wire, and the
// address if the host is a literal one.
func parseHostPort(typed string) (string, netip.Addr, error) {
	name, port := typed, ""
	if colon := strings.LastIndexByte(typed, ':'); colon > strings.LastIndexByte(typed, ']') {
		name, port = typed[:colon], typed[colon:]
	}
	host, addr, err := parseHost(name)
	if err != nil {
		return "", addr, err
	}
	if port != "" {
		if n, err := strconv.ParseUint(port[1:], 10, 16); err != nil || n == 0 {
			return "", addr, invalidURL("has a port that is not a number from 1 to 65535")
		}
	}
	if host == name {
		return typed, addr, nil
	}
	return host + port, addr, nil
}

func parseHost(typed string) (string, netip.Addr, error) {
	if inner, ok := strings.CutPrefix(typed, "["); ok {
		inner, closed := strings.CutSuffix(inner, "]")
		addr, err := netip.ParseAddr(inner)
		if !closed || err != nil || !addr.Is6() {
			return "", netip.Addr{}, invalidURL("has no valid IPv6 address between [ and ]")
		}
		if addr.Zone() != "" {
			return "", netip.Addr{}, invalidURL("must not have a zone in its IPv6 address")
		}
		return "[" + addr.String() + "]", addr, nil
	}

	name, err := asciiName(typed)
	if err != nil {
		return "", netip.Addr{}, err
	}
	bare := strings.TrimSuffix(name, ".")
	if !isNumber(bare[strings.LastIndexByte(bare, '.')+1:]) {
		return name, netip.Addr{}, nil
	}
	addr, ok := parseIPv4(bare)
	if !ok {
		return "", netip.Addr{}, invalidURL("has a host that ends in a number but is not a valid IPv4 address")
	}
	return addr.String(), addr, nil
}

func asciiName(typed string) (string, error) {
	if typed == "" {
		return "", invalidURL("needs a host name, as in https://example.com/webhooks")
	}
	if strings.Contains(typed, ":") {
		return "", invalidURL("has more than one colon in its host; an IPv6 address goes between [ and ]")
	}
	name := strings.ToLower(typed)
	if !isASCII(typed) {
		var err error
		if name, err = hostNames.ToASCII(typed); err != nil {
			return "", invalidURL("has a host that is not a valid international name")
		}
	}
	bare := strings.TrimSuffix(name, ".")
	if len(bare) > maxName {
		return "", invalidURL("has a host name of more than %d bytes", maxName)
	}
	for label := range strings.SplitSeq(bare, ".") {
		if label == "" || len(label) > maxLabel {
			return "", invalidURL("needs 1 to %d characters between the dots of its host name", maxLabel)
		}
		for _, c := range label {
			if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-' && c != '_' {
				return "", invalidURL("must not have %q in its host name", c)
			}
		}
	}
	return name, nil
}

func isNumber(label string) bool {
	if digits, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

// parseIPv4 reads every spelling that the C library does: one to four numbers
// in decimal, octal or hexadecimal, of which the last fills the bytes left.
func parseIPv4(host string) (netip.Addr, bool) {
	var raw [4]byte
	for i := range raw {
		label, rest, more := strings.Cut(host, ".")
		n, err := strconv.ParseUint(label, 0, 32)
		if err != nil || !isNumber(label) || (more && n > 0xff) {
			break
		}
		if !more {
			for j := len(raw) - 1; j >= i; j-- {
				raw[j], n = byte(n&0xff), n>>8
			}
			return netip.AddrFrom4(raw), n == 0
		}
		raw[i], host = byte(n&0xff), rest
	}
	return netip.Addr{}, false
}
