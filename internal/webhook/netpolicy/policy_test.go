package netpolicy_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

func TestAddressesThatAreNotPublicAreBlockedByKind(t *testing.T) {
	for kind, addresses := range map[string]string{
		"loopback":         "127.0.0.1 127.255.255.255 ::1",
		"private":          "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1",
		"link-local":       "169.254.1.1 fe80::1 fe80::1%eth0",
		"shared":           "100.64.0.0 100.127.255.255",
		"unspecified":      "0.0.0.0 0.1.2.3 ::",
		"multicast":        "224.0.0.1 239.255.255.255 ff02::1",
		"broadcast":        "255.255.255.255",
		"reserved":         "240.0.0.1 192.0.0.8 198.19.0.1 100::1 ::ffff:0:a00:1",
		"unique local":     "fc00::1 fd12::1",
		"site-local":       "fec0::1",
		"scoped to a zone": "2001:db8::1%eth0",
		"IPv4-mapped":      "::ffff:127.0.0.1 ::ffff:203.0.113.1",
		"local NAT64":      "64:ff9b:1::1",
		"Teredo":           "2001::1",

		"NAT64 form of the private address 10.0.0.1":             "64:ff9b::a00:1",
		"6to4 form of the private address 192.168.0.1":           "2002:c0a8:1::1",
		"IPv4-compatible form of the loopback address 127.0.0.1": "::127.0.0.1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			addr := netip.MustParseAddr(address)
			err := netpolicy.Policy{}.CheckAddr(addr)
			if blocked, ok := errors.AsType[*netpolicy.BlockedError](err); !ok || blocked.Range != kind {
				t.Errorf("%s: got %v, want it blocked as %s", address, err, kind)
				continue
			}
			for _, want := range []string{addr.String(), kind, "WAYBILL_ALLOW_NETWORKS"} {
				if !strings.Contains(err.Error(), want) {
					t.Errorf("%q does not name %q", err, want)
				}
			}
		}
	}
	if (netpolicy.Policy{}).CheckAddr(netip.Addr{}) == nil {
		t.Error("the zero address passed")
	}
}

func TestPublicAndDocumentationAddressesPass(t *testing.T) {
	for address := range strings.FieldsSeq(`192.0.2.1 198.51.100.1 203.0.113.1 2001:db8::1 3fff::1
		172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 223.255.255.255 64:ff9b::cb00:7101 2002:cb00:7101::1`) {
		if err := (netpolicy.Policy{}).CheckAddr(netip.MustParseAddr(address)); err != nil {
			t.Error(err)
		}
	}
}

func TestAllowListOpensOnlyWhatItNames(t *testing.T) {
	policy := netpolicy.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("fd00::/8")}}
	for address, want := range map[string]bool{
		"10.1.2.3": true, "::ffff:10.1.2.3": true, "64:ff9b::a01:203": true, "fd00::1": true,
		"10.2.0.1": false, "127.0.0.1": false, "fc00::1": false,
	} {
		if err := policy.CheckAddr(netip.MustParseAddr(address)); (err == nil) != want {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
