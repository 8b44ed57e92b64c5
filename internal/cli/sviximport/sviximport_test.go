package sviximport_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/message"
)

// hook is an endpoint in Svix's list. Each of more is a field in JSON.
func hook(id, url string, more ...string) string {
	return fmt.Sprintf(`{%s}`, strings.Join(append(more, `"id": "`+id+`"`, `"url": "`+url+`"`), ", "))
}

func TestImportBringsWhatItCanFromSvixAndNamesTheRest(t *testing.T) {
	s, url := newScene(t), rig.NewReceiver(t).URL
	s.Account("acme")
	s.list("/event-type", `{"name": "hidden", "featureFlags": ["beta"]}`,
		`{"name": "a", "deprecated": true, "schemas": {"2": {"title": "old"}, "10": {"examples": [{"n":1}]}}}`)
	s.list("/app", `{"id": "app_1", "uid": "acme", "name": "Another name"}`, `{"id": "app_2", "name": "No uid", "rateLimit": 7}`)
	s.list(endpointsPath, hook("ep_bad", "ftp://example.com"), hook("ep_1", url, `"filterTypes": ["a"]`))
	s.list("/app/app_2/endpoint")
	s.run(`"hidden": its feature flags are now its features`, "latest of its 2 schemas", `"ep_bad" of acme: not imported: url`, "error: not imported: 1;")

	s.WantCount(2, "accounts WHERE (id, name, alias) = ('acme', 'acme', 'app_1') OR (id, rate_limit) = ('app_2', 7)")
	s.WantCount(1, "endpoints WHERE event_types = '{a}' AND updated_at = created_at")
	if got, err := eventtype.Get(t.Context(), s.DB, "a"); err != nil || string(got.Example) != `{"n":1}` {
		t.Errorf("got %+v, %v", got, err)
	}

	entries := s.Count("audit_log")
	s.run("Endpoints: 0 added, 1 there already", "error: not imported: 1;")
	s.WantCount(entries, "audit_log")
}

func TestImportedEndpointGetsSvixsHeadersAndRetriesAndSvixsVerifiersAcceptIt(t *testing.T) {
	s, requests := newScene(t), make(chan string, 1)
	raw := receiver.NewRaw(t, func(conn net.Conn) {
		var wire strings.Builder
		if request, err := http.ReadRequest(bufio.NewReader(io.TeeReader(conn, &wire))); err == nil {
			_, _ = io.Copy(io.Discard, request.Body)
			requests <- wire.String()
			_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
		}
	})
	s.list(endpointsPath, hook("ep_1", raw.URL))
	s.set(endpointsPath+"/ep_1/headers", `{"headers": {"x-TEAM": "billing"}}`)
	s.run("Endpoints: 1 added")
	s.StartWorker()
	scope := s.Account("acme")
	event := s.Publish(scope, "a", `{"name": "Zoë"}`)

	wire := <-requests
	// Svix's verifier for Ruby, and older ones for PHP, look these up by their exact case.
	testenv.WantIn(t, "the request", wire, "\nsvix-id: "+event.ID+"\r", "\nsvix-timestamp: ", "\nsvix-signature: v1,", "\nx-TEAM: billing\r")
	for _, verifier := range [][]string{{"node", "testdata/verify.mjs"}, {"../../../bin/svix-verifier"}} { // `make test` builds that
		for request, valid := range map[string]bool{wire: true, strings.Replace(wire, "name", "nome", 1): false} {
			command := exec.CommandContext(t.Context(), verifier[0], append(verifier[1:], secret)...)
			command.Stdin = strings.NewReader(request)
			if printed, err := command.CombinedOutput(); (err == nil) != valid {
				t.Errorf("%v on a request whose validity is %v: %v: %s", verifier, valid, err, printed)
			}
		}
	}

	policy, err := retrypolicy.Get(t.Context(), s.DB, *s.endpoint("ep_1").RetryPolicy)
	if got := fmt.Sprint(policy.Timeout, policy.Gaps()); err != nil || got != "15s [5s 5m0s 30m0s 2h0m0s 5h0m0s 10h0m0s 10h0m0s]" {
		t.Errorf("the policy has %s, %v", got, err)
	}
}

func TestEndpointIsNamedAndPausedUntilItHasWhatSvixDoesNotGiveOut(t *testing.T) {
	s, url := newScene(t), rig.NewReceiver(t).URL
	certificate, key := receiver.AsPEM(t, receiver.NewAuthority(t).Issue(t, "client.test"))
	cases := map[string]struct {
		part, reply, lacking string
		completion           endpoint.Fields
	}{
		"ep_header": {"headers", `{"headers": {"x-a": "1"}, "sensitive": ["authorization"]}`, "the header authorization", endpoint.Fields{
			Headers: new(message.HeadersOf(map[string]string{"x-a": "1", "Authorization": "Bearer private"})),
		}},
		"ep_oauth": {"oauth", `{"tokenUrl": "` + url + `", "clientId": "a"}`, "OAuth2", endpoint.Fields{
			OAuth2: &credential.OAuth2{TokenURL: url, ClientID: "a", ClientSecret: "private"},
		}},
		"ep_mtls": {"mtls", `{"serverCaCert": null}`, "its client certificate for mutual TLS", endpoint.Fields{
			TLS: &credential.TLS{ClientCertificate: certificate, ClientKey: key},
		}},
		"ep_ca": {"mtls", `{"serverCaCert": "-----BEGIN"}`, "its own CA (with its client certificate, if it has one)", endpoint.Fields{
			TLS: &credential.TLS{CA: certificate},
		}},
		"ep_script": {"transformation", `{"enabled": true}`, "a transform for its JavaScript transformation", endpoint.Fields{Transform: new("payload")}},
	}
	var hooks []string
	for id, c := range cases {
		hooks = append(hooks, hook(id, url))
		s.set(endpointsPath+"/"+id+"/"+c.part, c.reply)
	}
	s.list(endpointsPath, hooks...)
	s.run()
	notes := s.run()
	s.WantCount(len(cases), "endpoints WHERE status = 'paused'")
	for id, c := range cases {
		ours := s.endpoint(id).ID
		testenv.WantIn(t, "the list of notes", notes, ours+" is paused, and lacks what Svix does not give out; set that and import again: "+c.lacking+"\n")
		s.Edit(s.Account("acme"), ours, c.completion)
	}

	if notes := s.run(); strings.Contains(notes, "lacks") || strings.Contains(notes, "differs") {
		t.Errorf("once they are complete, the notes are %s", notes)
	}
	s.WantCount(len(cases), "endpoints WHERE status = 'active'")
	if got := s.endpoint("ep_header").HeaderNames(); len(got) != 2 {
		t.Errorf("the headers are %v", got)
	}
}

func TestLaterImportFollowsSvixExceptInWhatWasChangedHere(t *testing.T) {
	s, target := newScene(t), rig.NewReceiver(t)
	url := target.URL
	s.list("/app", `{"id": "app_1", "uid": "acme", "name": "Acme"}`, `{"id": "app_2", "name": "Closed"}`)
	s.list("/app/app_2/endpoint", hook("ep_9", url))
	s.list(endpointsPath, hook("ep_gone", url, `"uid": "main"`), hook("ep_kept", url, `"eventTypes": ["z"]`), hook("ep_off", url),
		hook("ep_types", url, `"eventTypes": ["a"]`), hook("ep_both", url, `"eventTypes": ["a"]`), hook("ep_unlisted", url, `"eventTypes": ["z"]`))
	s.set(endpointsPath+"/ep_types/headers", `{"headers": {"x-old": "1", "x-same": "1"}}`)
	s.run()
	scope, gone := s.Account("acme"), s.endpoint("ep_gone").ID
	s.Edit(scope, s.endpoint("ep_kept").ID, endpoint.Fields{Description: new("Ours")})
	s.Edit(scope, s.endpoint("ep_both").ID, endpoint.Fields{EventTypes: &[]string{"ours"}})

	s.list("/app", `{"id": "app_1", "uid": "acme2", "name": "Acme"}`)
	s.list(endpointsPath, hook("ep_new", url, `"uid": "main"`, `"eventTypes": ["z"]`), hook("ep_off", url, `"disabled": true`),
		hook("ep_types", url+"/moved", `"eventTypes": ["b"]`), hook("ep_both", url, `"eventTypes": ["b"]`, `"description": "Theirs"`))
	s.set(endpointsPath+"/ep_unlisted", hook("ep_unlisted", url))
	s.set(endpointsPath+"/ep_types/headers", `{"headers": {"x-new": "1", "x-same": "1"}}`)
	s.set(endpointsPath+"/ep_types/secret", `{"key": "whsec_`+strings.Repeat("B", 32)+`"}`)
	s.run(gone+" was deleted", "up to date in its status\n", "up to date in its URL, its event types, its secret, the header x-new, the header x-old\n",
		s.endpoint("ep_kept").ID+" was changed here, and was left so", "up to date in its description\n", "differs in its event types\n",
		`its uid is now "acme2"`, `account "app_2": it has imported endpoints`)

	s.WantCount(1, "endpoints WHERE status = 'deleted'")
	if both := s.endpoint("ep_both"); both.EventTypes[0] != "ours" || both.Description != "Theirs" || s.endpoint("ep_off").Status != endpoint.Disabled {
		t.Errorf("got %+v and %+v", both, s.endpoint("ep_off"))
	}
	s.StartWorker()
	s.Publish(scope, "b", "{}")
	got := target.Wait(1)[0]
	if got.URI != "/moved" || got.Header.Get("X-Old") != "" || got.Header.Get("X-New") != "1" || strings.Count(got.Header.Get("Svix-Signature"), "v1,") != 2 {
		t.Errorf("the receiver got %s, with %v", got.URI, got.Header)
	}
	if notes := s.run("differs in its event types\n"); strings.Contains(notes, "up to date") {
		t.Errorf("a third import says %s", notes)
	}
}

func TestWhatSvixAllowsIsImportedWithANoteWhereItWasLowered(t *testing.T) {
	s, url, long := newScene(t), rig.NewReceiver(t).URL, strings.Repeat("é", 1000)
	s.list("/event-type", `{"name": "a", "schemas": {"1": {"items": [{"type": "string"}]}}}`)
	s.list("/app", `{"id": "app_1", "uid": "acme", "name": "Acme", "throttleRate": 5, "metadata": {"a": "`+long+`"}}`, `{"id": "app_2", "name": "Fast", "throttleRate": 20000}`)
	s.list(endpointsPath, hook("ep_1", url, `"throttleRate": 50`, `"metadata": {"a": "`+long+`"}`, `"description": "`+long+`"`))
	s.list("/app/app_2/endpoint", hook("ep_2", url, `"throttleRate": 20000`))
	s.run(`"ep_1" of acme: its throttleRate of 50 was lowered to 5,`, `"app_2": its throttleRate of 20000 was lowered to 10000`,
		`"ep_2" of app_2: its throttleRate of 20000 was lowered to 10000`, "description was cut to 1024 bytes",
		"Event types: 1 added, 0 there already. Applications: 2 added, 0 there already. Endpoints: 2 added")
	if got := s.endpoint("ep_1"); got.Metadata["a"] != long || *got.RateLimit != 5 {
		t.Errorf("got %+v", got)
	}
}

func TestTypesThatDifferOnlyInCaseAreNamedAsAClash(t *testing.T) {
	s := newScene(t)
	s.list("/event-type", `{"name": "A.B"}`, `{"name": "a.b"}`)
	for range 2 {
		s.run(`"a.b": not imported: its name clashes with "A.B"`, "error: not imported: 1;")
	}
}
