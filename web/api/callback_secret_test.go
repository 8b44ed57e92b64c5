package api_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func (s scene) rotateCallbackSecret(body string) string {
	s.t.Helper()
	return site.JSON[endpointJSON](s.API.Do("POST", acme+"/callback-secret/rotate", body).Want(200)).Secret
}

func TestRotatedCallbackSecretSignsOnOldAndNewHosts(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	signs := func(to *rig.Receiver, secrets ...string) {
		t.Helper()
		sent := len(to.Requests())
		s.callback(to.URL).Want(202)
		request := to.Wait(sent + 1)[sent]
		for _, secret := range secrets {
			site.WantSigned(t, request, secret, "[1,  2]")
		}
		if signatures := strings.Fields(request.Header.Get("Webhook-Signature")); len(signatures) != len(secrets) {
			t.Errorf("%d secrets sign, want %d", len(signatures), len(secrets))
		}
	}
	first := site.JSON[endpointJSON](s.API.Get(acme + "/callback-secret")).Secret
	signs(s.receiver, first)

	second := s.rotateCallbackSecret("")
	_, err := endpoint.Reseal(t.Context(), s.DB, s.Box)
	s.Must(err)
	signs(s.receiver, first, second)
	signs(rig.NewReceiver(t), first, second)

	third := s.rotateCallbackSecret(`{"overlap_seconds": 0}`)
	signs(s.receiver, third)
	if shown := site.JSON[endpointJSON](s.API.Get(acme + "/callback-secret")).Secret; shown != third {
		t.Error("the API shows an old secret")
	}
	s.WantCount(2, "audit_log WHERE action = 'rotated the secret of' AND subject_name = 'callback URLs'")
	for body, cause := range map[string]string{`{"overlap_seconds": -1}`: "between 0 and", `{"secret": "short"}`: "secret"} {
		s.refuses(body, 422, cause, func() site.Response { return s.API.Do("POST", acme+"/callback-secret/rotate", body) })
	}
}

func TestHostsThatAppearDuringRotationsEndWithThePresentSecret(t *testing.T) {
	s := newScene(t)
	var all sync.WaitGroup
	for i := range 60 {
		all.Go(func() { s.callback(fmt.Sprintf("https://host-%d.example.com/", i)).Want(202) }) // no worker runs, so nothing is sent
		if i%10 == 0 {
			all.Go(func() { s.rotateCallbackSecret(`{"overlap_seconds": 0}`) })
		}
	}
	all.Wait()
	present := site.JSON[endpointJSON](s.API.Get(acme + "/callback-secret")).Secret
	hostIDs, err := s.DB.ListEndpointIDs(t.Context(), "acme")
	s.Must(err)
	for _, id := range hostIDs {
		if signing, err := s.Endpoints.Signing(t.Context(), s.scope, id); err != nil || signing.Secret != present || len(hostIDs) != 60 {
			t.Errorf("%s, of %d hosts, has an old secret: %v", id, len(hostIDs), err)
		}
	}
}
