package sender_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/webhook/credential"
)

// crowd is one receiver under many names, which counts what it sees.
type crowd struct {
	*rig
	url                      string
	open, accepted, requests atomic.Int64
}

// eachCrowd runs a test over HTTP/1.1 and over HTTP/2. A request to /held signals on hold, and then waits for it.
func eachCrowd(t *testing.T, sockets int, test func(t *testing.T, c *crowd, hold chan struct{})) {
	for _, protocol := range []string{"http/1.1", "h2"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			c, hold := &crowd{rig: newRig(t, loopback)}, make(chan struct{})
			c.LimitSockets(sockets)
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				switch req.URL.Path {
				case "/token":
					w.Header().Set("Content-Type", "application/json")
					fmt.Fprint(w, `{"access_token": "sample"}`)
					return
				case "/held":
					hold <- struct{}{}
					<-hold
				}
				c.requests.Add(1)
			}))
			server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				switch state {
				case http.StateNew:
					c.accepted.Add(1)
					c.open.Add(1)
				case http.StateClosed:
					c.open.Add(-1)
				}
			}
			server.EnableHTTP2 = protocol == "h2"
			server.TLS = &tls.Config{Certificates: []tls.Certificate{c.ca.Issue(t, "*.hooks.test")}, NextProtos: []string{protocol}}
			server.StartTLS()
			t.Cleanup(server.Close)
			c.url = server.URL
			test(t, c, hold)
		})
	}
}

func (c *crowd) host(n int) string {
	name := fmt.Sprintf("h%d.hooks.test", n)
	c.dns.Set(name, "127.0.0.1")
	return named(c.url, name)
}

func (c *crowd) awaitInUse(want int) {
	testenv.Eventually(c.t, fmt.Sprint(want, " connections in use"), func() bool {
		open, idle := c.Sockets()
		return open-idle == want
	})
}

func TestConnectionsAreBoundedAcrossHostsAndIdentities(t *testing.T) {
	const limit = 4
	eachCrowd(t, limit, func(t *testing.T, c *crowd, hold chan struct{}) {
		var held sync.WaitGroup
		held.Go(func() { wantStatus(t, c.send(c.host(0)+"/held"), 200) })
		<-hold
		for n := 1; n <= 10; n++ {
			oauth2 := credential.Set{OAuth2: &credential.OAuth2{TokenURL: c.host(0) + "/token", ClientID: "sample", ClientSecret: "sample"}}
			wantStatus(t, c.send(c.host(0), as(fmt.Sprint("ep_", n), oauth2)), 200)
			wantStatus(t, c.send(c.host(n)), 200)
			c.awaitInUse(1)
		}
		testenv.Eventually(t, "the receiver to have no more connections than the limit", func() bool { return c.open.Load() == limit })
		before := c.accepted.Load()
		wantStatus(t, c.send(c.host(10)), 200)
		if c.accepted.Load() != before {
			t.Error("the connection that was used last was not kept")
		}
		close(hold)
		held.Wait()
	})
}

func TestEvictionFailsNoRequestAndRepeatsNone(t *testing.T) {
	const senders, each = 8, 25
	eachCrowd(t, 2, func(t *testing.T, c *crowd, _ chan struct{}) {
		var sends sync.WaitGroup
		for s := range senders {
			sends.Go(func() {
				for n := range each {
					wantStatus(t, c.send(c.host((s+n)%5)), 200)
				}
			})
		}
		sends.Wait()
		if got := c.requests.Load(); got != senders*each {
			t.Errorf("%d requests arrived, want %d", got, senders*each)
		}
	})
}

func TestOnlyAFewDialsOutliveTheirRequests(t *testing.T) {
	t.Parallel()
	const spare = 2
	r, dialed := newRig(t, loopback), make(chan struct{})
	r.LimitSpareDials(spare)
	ended := make(chan struct{})
	defer close(ended)
	silent := receiver.NewRaw(t, func(net.Conn) {
		dialed <- struct{}{}
		<-ended
	})
	for range 3 * spare {
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-dialed
			cancel()
		}()
		r.Send(ctx, request("https://"+silent.Addr))
	}
	testenv.Eventually(t, "the other dials to end", func() bool {
		open, _ := r.Sockets()
		return open == spare
	})
}
