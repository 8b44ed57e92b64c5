package api_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

type idJSON struct{ ID string }

// idsOf follows a list to its end, two at a time. path ends in "?" or "&".
func idsOf(client *site.Client, path string) (ids []string) {
	for cursor := ""; ; {
		page := site.JSON[struct {
			Data []idJSON
			Next string `json:"next_cursor"`
		}](client.Get(path + "limit=2&cursor=" + cursor).Want(200))
		ids = append(ids, each.Map(page.Data, func(item idJSON) string { return item.ID })...)
		if cursor = page.Next; cursor == "" {
			return ids
		}
	}
}

func (s scene) addEndpointAs(client *site.Client, headers ...string) endpointJSON {
	s.t.Helper()
	return site.JSON[endpointJSON](client.Do("POST", acme+"/endpoints", `{"url": "`+s.receiver.URL+`"}`, headers...).Want(201))
}

func TestEveryFilterGivesAnIntegrationItsOwnShareOfTheDeliveries(t *testing.T) {
	s := newScene(t)
	_, ours := s.addKey(`"role": "integration"`)
	_, rival := s.addKey(`"role": "integration"`)
	own := []string{s.addEndpointAs(ours).ID, s.addEndpointAs(ours).ID}
	others := []string{s.addEndpointAs(rival).ID, s.addEndpointAs(s.API).ID}
	for _, id := range slices.Concat(own, others) {
		s.PublishPast(s.scope, id, "order.paid", "1", time.Hour, rig.Past{Status: 500, Ago: time.Hour})
		s.PublishPast(s.scope, id, "user.made", "1", time.Hour, rig.Past{Status: 200, Ago: time.Hour})
		s.Owe(s.PublishPast(s.scope, id, "order.paid", "1", time.Minute, rig.Past{Status: 502, Ago: time.Minute}), 2)
		s.Withdraw(s.scope, s.PublishPast(s.scope, id, "user.made", "1", time.Minute))
		s.API.Do("POST", acme+"/endpoints/"+id+"/recover", `{"since": "2020-01-01"}`).Want(202)
	}
	s.SetStatus(s.scope, own[1], endpoint.Paused)
	s.SetStatus(s.scope, others[1], endpoint.Paused)
	toAll := s.publish("order.paid", "1")
	s.callback(s.receiver.URL).Want(202)

	isOwn := func(deliveryID string) bool {
		return slices.Contains(own, s.Delivery(s.scope, deliveryID).Destination.ID)
	}
	for _, filter := range []string{
		"", "event_type=order.paid&", "event_type=order.*&", "event_id=" + toAll.ID + "&", "cause=500&", "since=2020-01-01&",
		"state=delivered&", "state=failed&", "state=retrying&", "state=pending&", "state=held&", "state=withdrawn&",
	} {
		all := idsOf(s.API, acme+"/deliveries?"+filter)
		want := slices.DeleteFunc(slices.Clone(all), func(id string) bool { return !isOwn(id) })
		if got := idsOf(ours, acme+"/deliveries?"+filter); !slices.Equal(got, want) || len(want) == 0 || len(want) == len(all) {
			t.Errorf("%q gives %v, want %v out of %v", filter, got, want, all)
		}
		if got := idsOf(ours, acme+"/deliveries?endpoint_id="+others[0]+"&"+filter); len(got) > 0 {
			t.Errorf("%q with another's endpoint gives %v", filter, got)
		}
	}
	if endpoints, runs := idsOf(ours, acme+"/endpoints?"), idsOf(ours, acme+"/recoveries?"); !slices.Equal(endpoints, []string{own[1], own[0]}) || len(runs) != 2 {
		t.Errorf("it lists the endpoints %v and the recoveries %v", endpoints, runs)
	}
}

func TestIntegrationCannotTellAnotherEndpointFromNone(t *testing.T) {
	s := newScene(t)
	_, ours := s.addKey(`"role": "integration"`)
	theirs := s.addEndpointAs(s.API, "Idempotency-Key", "one")
	const none = "ep_00000000000000000000000000"
	for _, path := range []string{"/endpoints/ID", "/endpoints/ID/secret"} {
		hidden, madeUp := ours.Get(acme+strings.Replace(path, "ID", theirs.ID, 1)).Want(404), s.API.Get(acme+strings.Replace(path, "ID", none, 1)).Want(404)
		if strings.ReplaceAll(hidden.Body, theirs.ID, none) != madeUp.Body {
			t.Errorf("%s, but %s", hidden, madeUp)
		}
	}
	first, again := s.addEndpointAs(ours, "Idempotency-Key", "one"), s.addEndpointAs(ours, "Idempotency-Key", "one")
	if first.ID == theirs.ID || first != again {
		t.Errorf("under the idempotency key of %v it got %v, and then %v", theirs, first, again)
	}
}

func TestKeyThatReplacesAnIntegrationsInheritsItsEndpoints(t *testing.T) {
	s := newScene(t)
	firstKey, first := s.addKey(`"role": "integration"`)
	old := s.addEndpointAs(first).ID
	secondKey, second := s.addKey(`"replaces": " ` + firstKey.ID + ` "`)
	want := []string{s.addEndpointAs(second).ID, old}
	sees := func(name string, client *site.Client) {
		t.Helper()
		if got := idsOf(client, acme+"/endpoints?"); !slices.Equal(got, want) {
			t.Errorf("%s sees %v, want %v", name, got, want)
		}
	}
	sees("the first key", first)
	sees("the second key", second)

	s.API.Do("DELETE", acme+"/keys/"+firstKey.ID, "").Want(204)
	s.API.Do("DELETE", acme+"/keys/"+secondKey.ID, "").Want(204)
	second.Get(acme + "/endpoints").Want(401)
	_, third := s.addKey(`"role": "integration"`, `"replaces": "`+secondKey.ID+`"`)
	sees("a key that replaces a revoked one", third)
	s.WantCount(2, "audit_log WHERE detail = 'As integration, with the endpoints of the key A test'")
}

func TestIntegrationGetsNoEventOnceItsLastKeyHasEnded(t *testing.T) {
	for name, end := range map[string]func(scene, keyJSON){
		"revoked": func(s scene, key keyJSON) { s.API.Do("DELETE", acme+"/keys/"+key.ID, "").Want(204) },
		"expired": func(s scene, key keyJSON) {
			s.Exec("UPDATE api_keys SET expires_at = now(), cut_off_at = cut_off_at - (expires_at - now()) WHERE id = $1", key.ID)
			s.Must(s.Jobs().Once(s.t.Context()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			first, client := s.addKey(`"role": "integration"`, `"expires_at": "30 days"`)
			second, _ := s.addKey(`"replaces": "`+first.ID+`"`, `"expires_at": "60 days"`)
			_, other := s.addKey(`"role": "integration"`)
			own, paused := s.addEndpointAs(client).ID, s.addEndpointAs(client).ID
			s.addEndpointAs(other)
			s.SetStatus(s.scope, paused, endpoint.Paused)
			s.publish("order.paid", "{}")

			end(s, first)
			s.WantCount(0, "endpoints WHERE status = 'disabled'")
			end(s, second)
			s.WantCount(2, "endpoints WHERE status = 'disabled'")
			s.publish("order.paid", "{}")
			s.WantCount(0, "owed_sends WHERE endpoint_id IN ($1, $2)", own, paused)
			s.WantCount(2, "audit_log WHERE action = 'disabled the endpoint' AND detail LIKE '%key that made it was revoked or has expired'")
			testenv.WantIn(t, "its health", s.API.Get(acme+"/endpoints/"+own).Want(200).Body, "disabled: the integration key that made it")

			s.SetStatus(s.scope, own, endpoint.Active)
			s.Must(s.Jobs().Once(t.Context()))
			s.WantCount(1, "endpoints WHERE status = 'disabled'") // what a member has enabled stays so
		})
	}
}

func TestIntegrationCannotRaceTheEndOfItsKeys(t *testing.T) {
	s := newScene(t)
	for range 5 {
		first, client := s.addKey(`"role": "integration"`)
		second, _ := s.addKey(`"replaces": "` + first.ID + `"`)
		path := acme + "/endpoints/" + s.addEndpointAs(client).ID
		var racing sync.WaitGroup
		for range 4 {
			racing.Go(func() {
				for status := 200; status == 200; {
					status = client.Do("PATCH", path, `{"status": "active"}`).Status
				}
			})
		}
		racing.Go(func() { client.Do("POST", acme+"/endpoints", `{"url": "`+s.receiver.URL+`"}`) })
		for _, key := range []keyJSON{first, second} {
			racing.Go(func() { s.API.Do("DELETE", acme+"/keys/"+key.ID, "").Want(204) })
		}
		racing.Wait()
		s.WantCount(0, "endpoints WHERE integration_id IS NOT NULL AND status <> 'disabled'")
	}
}
