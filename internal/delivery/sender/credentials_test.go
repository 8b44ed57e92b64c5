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

// tokenServer answers each token request with a status and a body, which it calls plain text.
func tokenServer(t *testing.T, answer func(*http.Request) (int, string)) (url string, asked *atomic.Int64) {
	asked = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		asked.Add(1)
		status, body := answer(req)
		w.Header().Set("Content-Type", "text/plain")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL, asked
}

func bearerHook(t *testing.T) string {
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer good" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(hook.Close)
	return hook.URL
}

func withClient(tokenURL, secret string) option {
	return as("ep_1", credential.Set{OAuth2: &credential.OAuth2{TokenURL: tokenURL, ClientID: "a", ClientSecret: secret}})
}

func TestSecretGoesAsCurlWritesItAndAWrongOneShowsEveryRefusal(t *testing.T) {
	r, hook := newRig(t, loopback), bearerHook(t)
	const secret = "c2Ft+cGxl/Zw=="
	url, asked := tokenServer(t, func(req *http.Request) (int, string) {
		switch _, sent, basic := req.BasicAuth(); {
		case !basic:
			return 400, "hunter2"
		case sent != secret:
			return 401, `{"error": "invalid_client", "error_description": "hunter2"}`
		}
		return 200, `{"access_token": "good", "expires_in": 1e-9}`
	})
	wantStatus(t, r.send(hook, withClient(url, secret)), 200)
	wantStatus(t, r.send(hook, withClient(url, secret)), 200)
	if asked.Load() != 3 {
		t.Errorf("two tokens took %d requests, want two and then one", asked.Load())
	}
	wantFailure(t, r.send(hook, withClient(url, "wrong+one")), attempt.Auth, "answered 401, with the error invalid_client; to the secret in the form it answered 400")
}

func TestGoodTokenIsUsedAndKeptHoweverItsResponseIsWritten(t *testing.T) {
	r, hook := newRig(t, loopback), bearerHook(t)
	bodies := []string{"access_token=good&expires_in=3599.5\n", "\uFEFF" + `{"access_token": "good", "error": null, "refresh_token": false, "scope": ["a"]}`}
	for _, life := range []string{`3599.5`, `"3599.5"`, `3.6e3`, `""`, `"never"`, `null`, `0`, `-1`, `1e30`} {
		bodies = append(bodies, `{"access_token": "good", "expires_in": `+life+`}`)
	}
	for _, body := range bodies {
		url, asked := tokenServer(t, func(*http.Request) (int, string) { return 200, body })
		r.send(hook, withClient(url, "b"))
		if got := r.send(hook, withClient(url, "b")); !got.Succeeded() || asked.Load() != 1 {
			t.Errorf("%s gave %s, after %d requests for a token", body, got.Cause(), asked.Load())
		}
	}
}
