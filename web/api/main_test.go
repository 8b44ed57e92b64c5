package api_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	base = "/api/v1"
	acme = base + "/accounts/acme"
)

// object is JSON as a client in another language sees it: a null is not a zero.
type object = map[string]any

type (
	endpointJSON struct{ ID, URL, Secret string }
	receiptJSON  struct {
		ID         string
		Deliveries []struct {
			ID         string
			EndpointID string `json:"endpoint_id"`
		}
	}
)

// scene is the account acme, and a receiver that no endpoint names yet.
type scene struct {
	*site.Site
	t        *testing.T
	scope    auth.Scope
	receiver *rig.Receiver
}

func newScene(t *testing.T, changes ...func(*config.Settings)) scene {
	t.Helper()
	t.Parallel()
	s := scene{Site: site.New(t, changes...), t: t, receiver: rig.NewReceiver(t)}
	s.scope = s.Account("acme")
	return s
}

func (s scene) addEndpoint(fields object) endpointJSON {
	s.t.Helper()
	body, err := json.Marshal(fields)
	s.Must(err)
	return site.JSON[endpointJSON](s.API.Do("POST", acme+"/endpoints", string(body)).Want(201))
}

func (s scene) publish(eventType, payload string) receiptJSON {
	s.t.Helper()
	return site.JSON[receiptJSON](s.API.Do("POST", acme+"/events", `{"type": "`+eventType+`", "payload": `+payload+`}`).Want(202))
}

// refuses checks that a request gets a short problem document that names the cause,
// and stores nothing.
func (s scene) refuses(name string, status int, cause string, request func() site.Response) {
	s.t.Helper()
	s.StoresNothing(name, func() {
		got := request()
		var problem struct {
			Status int
			Detail string
		}
		err := json.Unmarshal([]byte(got.Body), &problem)
		if err != nil || got.Status != status || problem.Status != status || !strings.Contains(problem.Detail, cause) {
			s.t.Errorf("%s: want %d and %q, but %s", name, status, cause, got)
		}
		if kind := got.Header.Get("Content-Type"); kind != "application/problem+json" || len(got.Body) > 4096 {
			s.t.Errorf("%s: the answer is %d bytes of %s", name, len(got.Body), kind)
		}
		if strings.Contains(got.Body, "hunter2") {
			s.t.Errorf("%s: the answer repeats a secret: %s", name, got)
		}
	})
}
