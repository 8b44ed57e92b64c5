package sender_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/sender"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/credential"
)

func as(endpointID string, set credential.Set) option {
	return func(r *sender.Request) { r.EndpointID, r.Credentials = endpointID, set }
}

func TestEndpointsNeverShareAConnectionAcrossIdentities(t *testing.T) {
	r := newRig(t, loopback)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		name := "nobody"
		for _, c := range req.TLS.PeerCertificates {
			name = c.Subject.CommonName
		}
		if name != strings.Trim(req.URL.Path, "/") {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{r.cert}, ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	defer server.Close()
	identity := func(name string) credential.Set {
		certificate, key := receiver.AsPEM(t, r.ca.Issue(t, name))
		return credential.Set{TLS: &credential.TLS{ClientCertificate: certificate, ClientKey: key}}
	}
	first, second, renewed := identity("first"), identity("second"), identity("renewed")
	var sends sync.WaitGroup
	for range 20 {
		sends.Go(func() { wantStatus(t, r.send(server.URL+"/first", as("ep_1", first)), 200) })
		sends.Go(func() { wantStatus(t, r.send(server.URL+"/second", as("ep_2", second)), 200) })
		sends.Go(func() { wantStatus(t, r.send(server.URL+"/nobody"), 200) })
	}
	sends.Wait()
	wantStatus(t, r.send(server.URL+"/renewed", as("ep_1", renewed)), 200)
}

func TestOwnCAIsTheOnlyOneTrustedAndForOneEndpoint(t *testing.T) {
	r, private := newRig(t, loopback), receiver.NewAuthority(t)
	own := as("ep_1", credential.Set{TLS: &credential.TLS{CA: string(private.PEM)}})
	accept := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	url := receiver.NewHTTPS(t, private.Issue(t, "127.0.0.1"), accept).URL
	wantStatus(t, r.send(url, own), 200)
	wantFailure(t, r.send(url), attempt.TLS, "unknown authority")
	wantFailure(t, r.send(receiver.NewHTTPS(t, r.cert, accept).URL, own), attempt.TLS, "unknown authority")
}

func TestTokenIsSharedUntilItExpiresAndItsRequestIsGuarded(t *testing.T) {
	r := newRig(t, loopback)
	var issued atomic.Int64
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch w.Header().Set("Content-Type", "application/json"); req.URL.Path {
		case "/moved":
			http.Redirect(w, req, "/token?life=3600", http.StatusTemporaryRedirect)
		case "/page":
			fmt.Fprint(w, "<h1>hunter2</h1>")
		default:
			fmt.Fprintf(w, `{"access_token": "token-%d", "token_type": "bearer", "expires_in": %s}`, issued.Add(1), req.FormValue("life"))
		}
	}))
	defer tokens.Close()
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		http.Error(w, "you sent "+req.Header.Get("Authorization"), http.StatusTeapot)
	}))
	defer hook.Close()
	from := func(url string) option {
		return as("ep_1", credential.Set{OAuth2: &credential.OAuth2{TokenURL: url, ClientID: "a", ClientSecret: "hunter2"}})
	}

	var sends sync.WaitGroup
	for range 100 {
		sends.Go(func() {
			if got := r.send(hook.URL, from(tokens.URL+"/token?life=3600"), capture(100)); string(got.ResponsePrefix) != "you sent Bearer ****\n" {
				t.Errorf("got %s %q", got.Cause(), got.ResponsePrefix)
			}
		})
	}
	sends.Wait()
	r.send(hook.URL, from(tokens.URL+"/token?life=1"))
	time.Sleep(time.Second)
	if r.send(hook.URL, from(tokens.URL+"/token?life=1")); issued.Load() != 3 {
		t.Errorf("%d tokens were issued, want one for the hundred sends and two short ones", issued.Load())
	}

	r.dns.Set("inner.test", "127.0.0.2")
	wantFailure(t, r.send(hook.URL, from(named(tokens.URL, "inner.test"))), attempt.Auth, "127.0.0.2")
	wantFailure(t, r.send(hook.URL, from(tokens.URL+"/moved")), attempt.Auth, "answered 307")
	wantFailure(t, r.send(hook.URL, from(tokens.URL+"/page")), attempt.Auth, "usable access_token")
}
