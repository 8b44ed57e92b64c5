package receiver

import (
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// DNS is a name server that knows only the names it is given. Any other name
// does not exist.
type DNS struct {
	// Addr is its host:port.
	Addr string

	mu     sync.Mutex
	names  map[string][]netip.Addr
	silent bool
}

// NewDNS starts a name server.
func NewDNS(t testing.TB) *DNS {
	t.Helper()
	conn, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("listen on loopback: %v", err)
	}
	d := &DNS{Addr: conn.LocalAddr().String(), names: map[string][]netip.Addr{}}
	var running sync.WaitGroup
	running.Go(func() {
		query := make([]byte, 1500)
		for {
			n, from, err := conn.ReadFrom(query)
			if err != nil {
				return
			}
			if answer := d.answer(query[:n]); answer != nil {
				_, _ = conn.WriteTo(answer, from)
			}
		}
	})
	t.Cleanup(func() {
		_ = conn.Close()
		running.Wait()
	})
	return d
}

// Set points a name at the addresses. With none, the name ceases to exist.
func (d *DNS) Set(name string, addresses ...string) {
	var parsed []netip.Addr
	for _, address := range addresses {
		parsed = append(parsed, netip.MustParseAddr(address))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.names[strings.ToLower(name)+"."] = parsed
}

// Silence makes the server ignore every later query.
func (d *DNS) Silence() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.silent = true
}

func (d *DNS) answer(query []byte) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	var asked dnsmessage.Message
	if d.silent || asked.Unpack(query) != nil || len(asked.Questions) != 1 {
		return nil
	}
	question := asked.Questions[0]
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: asked.ID, Response: true, Authoritative: true, RecursionAvailable: true},
		Questions: asked.Questions,
	}
	addresses := d.names[strings.ToLower(question.Name.String())]
	if len(addresses) == 0 {
		reply.RCode = dnsmessage.RCodeNameError
	}
	for _, address := range addresses {
		record := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}}
		switch {
		case question.Type == dnsmessage.TypeA && address.Is4():
			record.Body = &dnsmessage.AResource{A: address.As4()}
		case question.Type == dnsmessage.TypeAAAA && address.Is6():
			record.Body = &dnsmessage.AAAAResource{AAAA: address.As16()}
		default:
			continue
		}
		reply.Answers = append(reply.Answers, record)
	}
	packed, err := reply.Pack()
	if err != nil {
		return nil
	}
	return packed
}
