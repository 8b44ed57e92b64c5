package portal_test

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/cli/doctor"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestAPayloadThatDoesNotOpenIsNeverSentAndIsSaidToBeOurFault(t *testing.T) {
	for name, payload := range map[string]string{"small": `"mine"`, "large": `"` + strings.Repeat("x", 100_000) + `"`} {
		t.Run(name, func(t *testing.T) {
			s := site.NewScene(t)
			to := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Ordered: new(true), RetryPolicy: s.Policy("twice", 2, 1)})
			spoiled, sound := s.Publish(s.Scope, "a", payload), s.Publish(s.Scope, "a", `"next"`)
			sealed := testenv.Value[[]byte](t, s.DB.Pool, "SELECT payload_sealed FROM events WHERE id = $1", spoiled.ID)
			store := func(value []byte) {
				testenv.Exec(t, testenv.Session(t, s.DB.Pool.Config().ConnString(), "SET waybill.redacting = on"),
					"UPDATE events SET payload_sealed = $2 WHERE id = $1", spoiled.ID, value)
			}
			store(s.DB.Vault().Seal(sound.ID, []byte(payload))) // a sound ciphertext, of another event
			diagnosis := func() string {
				var out strings.Builder
				(&doctor.Report{Out: &out}).Payloads(t.Context(), s.DB, config.Settings{SecretKey: rig.SecretKey})
				return out.String()
			}
			if name == "small" {
				s.API.Get(site.AcmeAPI + "/feed").Want(200)
				testenv.WantIn(t, "the doctor, after a poll alone,", diagnosis(), "PROBLEM", spoiled.ID)
			}
			s.StartWorker()
			delivery := s.WaitState(s.Scope, spoiled.Deliveries[0].ID, history.Failed)
			s.WaitIdle()
			if got := s.Receiver.Requests(); len(got) != 1 || string(got[0].Body) != `"next"` || len(delivery.Attempts) != 2 || len(delivery.Receptions()) > 0 {
				t.Fatalf("the receiver got %d requests, and the delivery has %+v", len(got), delivery.Attempts)
			}

			s.WantCount(0, "failures")
			site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+delivery.ID).Want(200), "main", "not sent, because we could not decrypt its stored payload", "Your handler did not run")
			site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+to.ID).Want(200), "main", "could not decrypt its stored payload")
			for _, page := range []string{"/events", "/deliveries", "/events/" + spoiled.ID} {
				site.WantText(t, s.Owner.Get("/a/acme"+page).Want(200), "main", "We could not decrypt the stored payload")
			}
			s.Owner.Get("/a/acme/events/" + spoiled.ID + "/payload").Want(409)
			testenv.WantIn(t, "the list", s.API.Get(site.AcmeAPI+"/events").Want(200).Body, `"payload":null`, `"unreadable":true`, `"payload":"next"`)
			testenv.WantIn(t, "the doctor", diagnosis(), "PROBLEM", spoiled.ID+" of acme")
			testenv.WantIn(t, "the feed", s.API.Get(site.AcmeAPI+"/feed").Want(200).Body, `"data":[]`, `"reason":"unreadable"`)

			if name == "large" {
				s.API.Do("POST", site.AcmeAPI+"/events/"+spoiled.ID+"/withdraw", `{"reason": "Damaged"}`).Want(200)
			} else {
				store(sealed)
				s.API.Do("POST", site.AcmeAPI+"/deliveries/"+delivery.ID+"/replay", "").Want(202)
				s.WaitState(s.Scope, delivery.ID, history.Delivered)
			}
			for _, query := range []string{"", "?include_withdrawn=true"} {
				testenv.WantIn(t, "the feed", s.API.Get(site.AcmeAPI+"/feed"+query).Want(200).Body, `"payload":"next"`)
			}
			if got := diagnosis(); strings.Contains(got, "PROBLEM") {
				t.Errorf("the doctor still says %s", got)
			}
		})
	}
}
