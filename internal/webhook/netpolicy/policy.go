// Package netpolicy decides where a webhook may go, and how its URL is read and
// shown. It is pure: it resolves no name and opens no connection.
package netpolicy

import (
	"fmt"
	"net/netip"
	"slices"
)

// Policy holds the operator's rules for destinations. The zero value allows
// public addresses alone.
type Policy struct {
	// Allow lists networks that are reachable although they are not public.
	Allow        []netip.Prefix
	RequireHTTPS bool
}

// BlockedError refuses an address that is not public.
type BlockedError struct {
	Addr netip.Addr
	// Range is the kind of range that holds Addr, such as "loopback".
	Range string
}

func (e *BlockedError) Error() string {
	return fmt.Sprintf("%s is not a public address (%s); the operator can allow it by listing it in WAYBILL_ALLOW_NETWORKS",
		e.Addr, e.Range)
}

// The documentation ranges are absent on purpose: nothing answers there, and
// examples use them.
var blockedRanges = []struct {
	network netip.Prefix
	kind    string
}{
	{netip.MustParsePrefix("0.0.0.0/8"), "unspecified"},
	{netip.MustParsePrefix("10.0.0.0/8"), "private"},
	{netip.MustParsePrefix("100.64.0.0/10"), "shared"},
	{netip.MustParsePrefix("127.0.0.0/8"), "loopback"},
	{netip.MustParsePrefix("169.254.0.0/16"), "link-local"},
	{netip.MustParsePrefix("172.16.0.0/12"), "private"},
	{netip.MustParsePrefix("192.0.0.0/24"), "reserved"},
	{netip.MustParsePrefix("192.168.0.0/16"), "private"},
	{netip.MustParsePrefix("198.18.0.0/15"), "reserved"},
	{netip.MustParsePrefix("224.0.0.0/4"), "multicast"},
	{netip.MustParsePrefix("255.255.255.255/32"), "broadcast"},
	{netip.MustParsePrefix("240.0.0.0/4"), "reserved"},
	{netip.MustParsePrefix("::/128"), "unspecified"},
	{netip.MustParsePrefix("::1/128"), "loopback"},
	{netip.MustParsePrefix("::ffff:0:0/96"), "IPv4-mapped"},
	{netip.MustParsePrefix("64:ff9b:1::/48"), "local NAT64"},
	{netip.MustParsePrefix("2001::/32"), "Teredo"},
	{netip.MustParsePrefix("2001:2::/48"), "reserved"},
	{netip.MustParsePrefix("fc00::/7"), "unique local"},
	{netip.MustParsePrefix("fe80::/10"), "link-local"},
	{netip.MustParsePrefix("fec0::/10"), "site-local"},
	{netip.MustParsePrefix("ff00::/8"), "multicast"},
}

// An address in one of these ranges embeds an IPv4 address at the offset, and a
// gateway forwards to that one. So the embedded address is the one to check.
var carrierRanges = []struct {
	network netip.Prefix
	offset  int
	kind    string
}{
	{netip.MustParsePrefix("64:ff9b::/96"), 12, "NAT64"},
	{netip.MustParsePrefix("2002::/16"), 2, "6to4"},
	{netip.MustParsePrefix("::/96"), 12, "IPv4-compatible"},
}

var globalIPv6 = netip.MustParsePrefix("2000::/3")

// CheckAddr returns a *BlockedError unless the address is public or allowed.
func (p Policy) CheckAddr(a netip.Addr) error {
	if kind := p.blockedAs(a); kind != "" {
		return &BlockedError{Addr: a, Range: kind}
	}
	return nil
}

// blockedAs names the range that rules the address out, or returns "".
func (p Policy) blockedAs(a netip.Addr) string {
	if !a.IsValid() {
		return "invalid"
	}
	// A prefix never contains an address that has a zone.
	bare := a.WithZone("")
	if slices.ContainsFunc(p.Allow, func(n netip.Prefix) bool { return n.Contains(bare) || n.Contains(bare.Unmap()) }) {
		return ""
	}
	for _, r := range blockedRanges {
		if r.network.Contains(bare) {
			return r.kind
		}
	}
	if a.Zone() != "" {
		return "scoped to a zone"
	}
	for _, r := range carrierRanges {
		if !r.network.Contains(a) {
			continue
		}
		raw := a.As16()
		carried := netip.AddrFrom4([4]byte(raw[r.offset:]))
		if kind := p.blockedAs(carried); kind != "" {
			return fmt.Sprintf("%s form of the %s address %s", r.kind, kind, carried)
		}
		return ""
	}
	if a.Is6() && !globalIPv6.Contains(a) {
		return "reserved"
	}
	return ""
}
