package sviximport_test

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/cli/sviximport"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// The first key of RFC 8032, section 7.1, as Svix writes it.
const (
	privateKey = "whsk_nWGxne/9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2DXWpgBgrEKt9VL/tPJZAc6DuFy89qmIyWvAhpo9wdRGg=="
	publicKey  = "whpk_11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo="
)

func TestEndpointWithAPublicKeyWaitsForItsPrivateOne(t *testing.T) {
	s, url := newScene(t), rig.NewReceiver(t).URL
	add := func(ids ...string) {
		var hooks []string
		for _, id := range ids {
			hooks = append(hooks, hook(id, url))
			s.set(endpointsPath+"/"+id+"/secret", `{"key": "`+publicKey+`"}`)
		}
		s.list(endpointsPath, hooks...)
	}
	want := func(id string, status endpoint.Status, hasTheKey bool) {
		t.Helper()
		if e := s.endpoint(id); e.Status != status || e.PublicKey == "" || (e.PublicKey == publicKey) != hasTheKey {
			t.Errorf("%s is %s, with the key %q", id, e.Status, e.PublicKey)
		}
	}
	add("ep_1", "ep_by_hand")
	for range 2 {
		s.run("is paused, and lacks", "the private key of "+publicKey)
		want("ep_1", endpoint.Paused, false)
	}
	acme := s.Account("acme")
	s.Edit(acme, s.endpoint("ep_by_hand").ID, endpoint.Fields{Secret: new(privateKey)})
	s.run()
	want("ep_by_hand", endpoint.Active, true)

	var err error
	s.keys, err = sviximport.ParseKeys("\r\n" + privateKey + "\r\n")
	s.Must(err)
	add("ep_1", "ep_by_hand", "ep_2")
	s.run()
	want("ep_1", endpoint.Active, true)
	want("ep_2", endpoint.Active, true)

	// Neither a run without the file nor a rotation here pauses an endpoint that has had its key.
	s.keys = nil
	_, err = s.Endpoints.Rotate(t.Context(), acme, s.endpoint("ep_2").ID, "", 0)
	s.Must(err)
	for range 2 {
		if notes := s.run("differs in its secret"); strings.Contains(notes, "lacks") {
			t.Error(notes)
		}
		want("ep_1", endpoint.Active, true)
		want("ep_2", endpoint.Active, false)
	}
}

func TestFileOfKeysIsRefusedByItsLine(t *testing.T) {
	for line, want := range map[string]string{secret: "line 2 does not begin with whsk_", publicKey: "line 2: secret", "whsk_AAAA": "32 or 64 bytes"} {
		if _, err := sviximport.ParseKeys(privateKey + "\n" + line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s got %v", line, err)
		}
	}
}
