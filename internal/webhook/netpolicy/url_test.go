package netpolicy_test

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// accepted maps what is typed to what is stored, or to "" where they are the same.
var accepted = map[string]string{
	"\t https://example.com/hook \n":        "https://example.com/hook",
	"HTTPS://Example.com/Hook":              "https://Example.com/Hook",
	"http://example.com":                    "",
	"https://example.com./a/../b//?x=%2f&y": "",
	"https://example.com/100%?a|b#part":     "",
	"https://[2001:db8::1]:8443/hook":       "",
	"https://203.0.113.7/hook":              "",
	"https://my_host.example.com/":          "",
	"https://r3---sn.bücher.example/größe":  "",
	"https://user:p@ss@example.com/":        "",
	"http://localhost:3000/hook":            "",
	longURL(2048):                           "",
}

// refused maps what is typed to words that the refusal must hold.
var refused = map[string]string{
	" ":                                   "required",
	"example.com/hook":                    "https://",
	"example.com:8443/hook":               "https://",
	"example.com/?next=http://example.io": "must start with https://,",
	"//example.com":                       "https://",
	"https:/example.com":                  "https://",
	"javascript:alert(1)":                 "https://",
	"ftp://example.com":                   "ftp:// is not supported",
	"httpſ://example.com":                 "not supported",
	longURL(2049):                         "2,048",
	"https://example.com/a b":             "spaces",
	"https://example.com/a\r\nHost: b":    "control",
	"https://example.com/\x00":            "control",
	"https://example.com/\xff":            "UTF-8",
	"https://":                            "host name",
	"https://user@:80/":                   "host name",
	"https://example..com/":               "between the dots",
	"https://exa<mple.com/":               "'<'",
	"https://%31%32%37.0.0.1/":            "'%'",
	"https://example.com／.example.org/":   "'/'",
	`https://example.com\@example.org/`:   "backslash",
	"https://example.com:0/":              "port",
	"https://example.com:65536/":          "port",
	"https://example.com:http/":           "port",
	"https://example.com:/":               "port",
	"https://2001:db8::1/":                "between [ and ]",
	"https://[2001:db8::1/":               "IPv6",
	"https://[203.0.113.7]/":              "IPv6",
	"https://[fe80::1%25eth0]/":           "zone",
	"https://256.0.0.1/":                  "IPv4",
	"https://1.2.3.4.5/":                  "IPv4",
	"https://1.2.3.256/":                  "IPv4",
	"https://10.0.0.1/":                   "WAYBILL_ALLOW_NETWORKS",
	"https://[::1]/":                      "loopback",
	"https://[::ffff:127.0.0.1]/":         "IPv4-mapped",
	"https://example.com@127.0.0.1/":      "loopback",
	"https://2130706433/":                 "127.0.0.1 is not",
	"https://0x7f.1/":                     "127.0.0.1 is not",
	"https://0X7F000001/":                 "127.0.0.1 is not",
	"https://0177.0.0.01./":               "127.0.0.1 is not",
	"https://127.1/":                      "127.0.0.1 is not",
	"https://１２７。０。０。１/":                  "127.0.0.1 is not",
	"https://0/":                          "unspecified",
}

func longURL(length int) string {
	const start = "https://example.com/"
	return start + strings.Repeat("a", length-len(start))
}

func TestUsableURLsAreStoredAsTyped(t *testing.T) {
	for typed, stored := range accepted {
		if got, err := (netpolicy.Policy{}).CheckURL(typed); got != cmp.Or(stored, typed) || err != nil {
			t.Errorf("%q: got %q, %v", typed, got, err)
		}
	}
}

func TestRefusedURLNamesTheCause(t *testing.T) {
	for typed, cause := range refused {
		_, err := netpolicy.Policy{}.CheckURL(typed)
		if !fault.Is(err, fault.KindInvalid) || !strings.HasPrefix(err.Error(), "url: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.60q: got %v, want a refusal with %q", typed, err, cause)
		}
	}
}

func TestRefusalDoesNotRepeatAPassword(t *testing.T) {
	for _, typed := range []string{"https://user:hunter2/x@example.com", "user:hunter2@example.com/://", "https://u:hunter2@10.0.0.1"} {
		if _, err := (netpolicy.Policy{}).CheckURL(typed); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", typed, err)
		}
	}
}

func TestOperatorsRulesApplyOnSaving(t *testing.T) {
	policy := netpolicy.Policy{RequireHTTPS: true, Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	if _, err := policy.CheckURL("https://127.0.0.1:8443/"); err != nil {
		t.Error(err)
	}
	if _, err := policy.CheckURL("HTTP://example.com/"); !fault.Is(err, fault.KindInvalid) {
		t.Errorf("plain HTTP: got %v", err)
	}
}

func TestSplitChangesOnlyWhatCannotGoOnTheWire(t *testing.T) {
	for stored, want := range map[string]netpolicy.Target{
		"https://Example.com":             {Scheme: "https", Host: "example.com", Path: "/"},
		"http://example.com:81?#a?b":      {Scheme: "http", Host: "example.com:81", Path: "/", Query: "?"},
		"http://example.com/%2f|%?b=1&a@": {Scheme: "http", Host: "example.com", Path: "/%2f|%", Query: "?b=1&a@"},
		"http://Bü_cher.example/ö?ä":      {Scheme: "http", Host: "xn--b_cher-3ya.example", Path: "/%C3%B6", Query: "?%C3%A4"},
		"http://faß.example":              {Scheme: "http", Host: "xn--fa-hia.example", Path: "/"},
		"http://a%40b:c%3A%@example.com":  {Scheme: "http", Host: "example.com", Path: "/", Authorization: "Basic YUBiOmM6JQ=="},
		"http://key@example.com":          {Scheme: "http", Host: "example.com", Path: "/", Authorization: "Basic a2V5Og=="},
		"http://0xcb.0.28935":             {Scheme: "http", Host: "203.0.113.7", Path: "/", Addr: netip.MustParseAddr("203.0.113.7")},
		"http://[2001:DB8:0::1]:81":       {Scheme: "http", Host: "[2001:db8::1]:81", Path: "/", Addr: netip.MustParseAddr("2001:db8::1")},
	} {
		if got, err := netpolicy.Split(stored); got != want || err != nil {
			t.Errorf("%q: got %+v, %v", stored, got, err)
		}
	}
}

func FuzzAcceptedURLIsStableAndSafeToSend(f *testing.F) {
	for _, table := range []map[string]string{accepted, refused} {
		for typed := range table {
			f.Add(typed)
		}
	}
	f.Fuzz(func(t *testing.T, typed string) {
		var policy netpolicy.Policy
		stored, err := policy.CheckURL(typed)
		if err != nil {
			if !fault.Is(err, fault.KindInvalid) {
				t.Fatalf("not a refusal: %v", err)
			}
			return
		}
		if again, err := policy.CheckURL(stored); again != stored || err != nil {
			t.Fatalf("saving %q again gave %q, %v", stored, again, err)
		}
		target, err := netpolicy.Split(stored)
		if err != nil {
			t.Fatal(err)
		}
		wire := target.Host + target.Path + target.Query
		if strings.ContainsFunc(wire, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }) || target.Path[0] != '/' {
			t.Fatalf("%q cannot go on the wire", wire)
		}
		parsed, err := url.Parse(target.Scheme + "://" + target.Host)
		if err != nil || parsed.Host != target.Host {
			t.Fatalf("net/url reads the host %q as %v, %v", target.Host, parsed, err)
		}
		if addr, err := netip.ParseAddr(parsed.Hostname()); err == nil && policy.CheckAddr(addr) != nil {
			t.Fatalf("%q hides the blocked address %s", stored, addr)
		}
	})
}
