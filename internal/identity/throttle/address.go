package throttle

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// crowd is how many clients' worth of tries a peer gets for all whom it forwards.
const crowd = 10

// sharedSpace is that of carrier-grade NAT, which some clouds and VPNs use for their routers.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

// Client is whom a limit counts. An IPv6 address stands for its /64, since its holder can pick any there.
type Client struct {
	// Address is the zero Prefix if the request has no IP peer.
	Address netip.Prefix
	// Forwarded is whom Address says that it speaks for, if it is probably a proxy but is not known to be one.
	Forwarded netip.Prefix
}

// ClientOf finds a request's client: the peer or, behind trusted proxies, the last address in
// X-Forwarded-For that is not one of them. If none is trusted, a private peer's last hop is Forwarded.
func ClientOf(r *http.Request, trusted []netip.Prefix) Client {
	address := parseAddr(r.RemoteAddr)
	hop, earlier := lastHop(strings.Join(r.Header.Values("X-Forwarded-For"), ","))
	if len(trusted) == 0 && isPrivate(address) {
		return Client{network(address), network(hop)}
	}
	isProxy := func(p netip.Prefix) bool { return p.Contains(address) }
	for hop.IsValid() && slices.ContainsFunc(trusted, isProxy) {
		address = hop
		hop, earlier = lastHop(earlier)
	}
	return Client{Address: network(address)}
}

// Key tells one client from another.
func (c Client) Key() string {
	if c.Forwarded.IsValid() {
		return c.Forwarded.String() + " through " + c.Address.String()
	}
	return c.Address.String()
}

// Limits applies a rule to the client. A peer can make up the addresses that it forwards, so it has
// a ceiling for them all. That comes second, so a client who is past their own limit uses none of it.
func (c Client) Limits(rule Rule) []Limit {
	own := rule.For(c.Key())
	if !c.Forwarded.IsValid() {
		return []Limit{own}
	}
	ceiling := Rule{Name: rule.Name + " of a proxy", Limit: crowd * rule.Limit, Per: rule.Per}
	return []Limit{own, ceiling.For(c.Address.String())}
}

func isPrivate(a netip.Addr) bool {
	return a.IsPrivate() || a.IsLoopback() || a.IsLinkLocalUnicast() || sharedSpace.Contains(a)
}

func network(a netip.Addr) netip.Prefix { return netip.PrefixFrom(a, min(a.BitLen(), 64)).Masked() }

func lastHop(hops string) (last netip.Addr, earlier string) {
	comma := strings.LastIndexByte(hops, ',')
	return parseAddr(hops[comma+1:]), hops[:max(comma, 0)]
}

// parseAddr allows a port, which some proxies add and Echo's extractor cannot read.
func parseAddr(text string) netip.Addr {
	text = strings.TrimSpace(text)
	addr, _ := netip.ParseAddr(strings.Trim(text, "[]"))
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}
