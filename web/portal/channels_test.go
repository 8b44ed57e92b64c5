package portal_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestWebhookIDIsFoundAndShownWhereverTheHeaderIs(t *testing.T) {
	s, acme := site.Acme(t)
	other := s.Account("other")
	s.Endpoint(acme, rig.NewReceiver(t).URL)
	owner, support := s.Member(acme, "own@example.com", auth.Owner), s.Staff("Sam", "sam@example.com", auth.Support)
	const own = "=msg_2<b>Xy"
	event, err := s.NewPublisher().Publish(s.Operator, "acme", publish.Event{Type: "a", Payload: []byte("1"), WebhookID: own})
	s.Must(err)
	plain := s.Publish(acme, "a", "2")

	for _, typed := range []string{"%3Dmsg_2%3Cb%3EXy", "POST+/hook+webhook-id:+%3Dmsg_2%3Cb%3EXy+failed"} {
		if to := owner.Get("/a/acme/search?q=" + typed).Follow().Location(); to != "/a/acme/events/"+event.ID {
			t.Errorf("%s led to %s", typed, to)
		}
		if link := support.Get("/staff?q=" + typed).Location(); !strings.HasSuffix(link, event.ID) {
			t.Errorf("%s led staff to %q", typed, link)
		}
	}
	if to := s.Member(other, "else@example.com", auth.Owner).Get("/a/other/search?q=%3Dmsg_2%3Cb%3EXy").Follow().Location(); strings.Contains(to, event.ID) {
		t.Errorf("another account was led to %s", to)
	}
	for _, typed := range []string{"MSG_2", "webhook-id:+%3Dmsg_2%3Cb%3EXy"} {
		if found := site.JSON[struct{ Data []struct{ ID string } }](s.API.Get("/api/v1/accounts/acme/events?q=" + typed)).Data; len(found) != 1 || found[0].ID != event.ID {
			t.Errorf("the API found %v for %s", found, typed)
		}
	}

	site.WantText(t, owner.Get("/a/acme/events/"+event.ID), "[data-webhook-id]", own)
	delivery := owner.Get("/a/acme/deliveries/" + event.Deliveries[0].ID)
	site.WantText(t, delivery, "[data-webhook-id]", own)
	site.WantText(t, delivery, "#headers", "webhook-id: "+own)
	site.WantText(t, delivery, "#curl", "webhook-id: "+own)
	site.WantText(t, support.Get("/staff/accounts/acme?focus="+event.ID), "#reply", "(webhook-id "+own+")")
	testenv.WantIn(t, "the export", owner.Get("/a/acme/deliveries/export").Body, ",'"+own+",\r\n", ","+plain.ID+",\r\n")
	if page := owner.Get("/a/acme/events/" + plain.ID); page.Find("[data-webhook-id]").Length() > 0 || strings.Contains(page.Text("main"), "channel") {
		t.Errorf("an ordinary event's page says %s", page.Text("main"))
	}
}

func TestWebhookIDIsFoundInASentenceAndIsTheIDInABody(t *testing.T) {
	s, acme := site.Acme(t)
	to := rig.NewReceiver(t)
	s.Endpoint(acme, to.URL, endpoint.Fields{Transform: new(`{"id": id}`)})
	owner, support := s.Member(acme, "own@example.com", auth.Owner), s.Staff("Sam", "sam@example.com", auth.Support)
	event, err := s.NewPublisher().Publish(s.Operator, "acme", publish.Event{Type: "a", Payload: []byte("1"), WebhookID: "msg_2AbCdEf9"})
	s.Must(err)
	s.StartWorker()
	const body = `{"id":"msg_2AbCdEf9"}`
	if sent, shown := to.Wait(1)[0].Body, s.API.Get("/api/v1/accounts/acme/deliveries/"+event.Deliveries[0].ID+"/body").Body; string(sent) != body || shown != body {
		t.Errorf("it sent %s, and shows %s", sent, shown)
	}
	_, err = s.NewPublisher().Publish(s.Operator, "acme", publish.Event{Type: "a", Payload: []byte("2"), WebhookID: event.ID})
	s.Must(err)
	for _, typed := range []string{"msg_2AbCdEf9", event.ID} {
		listed := site.JSON[struct{ Data []struct{ ID string } }](s.API.Get("/api/v1/accounts/acme/deliveries?event_id=" + typed)).Data
		if len(listed) != 1 || listed[0].ID != event.Deliveries[0].ID {
			t.Errorf("%s has the deliveries %v", typed, listed)
		}
	}
	for _, typed := range []string{"We+never+got+msg_2AbCdEf9.", "ERROR+failed+to+handle+msg_2AbCdEf9+at+2026-12-31"} {
		if customer, staff := owner.Get("/a/acme/search?q="+typed).Follow().Location(), support.Get("/staff?q="+typed).Location(); !strings.HasSuffix(customer, event.ID) || !strings.HasSuffix(staff, event.ID) {
			t.Errorf("%s led to %q, and staff to %q", typed, customer, staff)
		}
	}
}

func TestPagesExplainAnEventOfAnotherChannel(t *testing.T) {
	s, acme := site.Acme(t)
	e := s.Endpoint(acme, rig.NewReceiver(t).URL, endpoint.Fields{Channels: &[]string{"eu", "uk"}})
	owner, support := s.Member(acme, "own@example.com", auth.Owner), s.Staff("Sam", "sam@example.com", auth.Support)
	without := s.Publish(acme, "a", "1")
	site.WantText(t, owner.Get("/a/acme/endpoints/"+e.ID), "[data-health]", "only events in the channels eu, uk. The latest that match its subscriptions are in no channel.")
	event, err := s.NewPublisher().Publish(s.Operator, "acme", publish.Event{Type: "a", Payload: []byte("1"), Channels: []string{"us"}})
	s.Must(err)
	page := owner.Get("/a/acme/endpoints/" + e.ID)
	site.WantText(t, page, "[data-health]", "are in us.")
	site.WantText(t, page, ".facts", "eu, uk")
	site.WantText(t, support.Get("/staff/accounts/acme"), "#reply", "an endpoint was subscribed to them (a), but took only other channels. The latest is in us.")

	page = owner.Get("/a/acme/events/" + event.ID)
	site.WantText(t, page, ".heading", "in the channel us")
	site.WantText(t, page, "[data-finding=unsent]", "took only other channels. The event is in us.")
	site.WantText(t, page, "[data-missed]", "This event is in us. At the time the endpoint took only the channels eu, uk.")
	site.WantText(t, owner.Get("/a/acme/events/"+without.ID), "[data-missed]", "This event is in no channel.")

	s.API.Do("PATCH", "/api/v1/accounts/acme/endpoints/"+e.ID, `{"channels": ["US"]}`).Want(200)
	const letterCase = "The endpoint's US differs from us only in letter case"
	wantNoText(t, owner.Get("/a/acme/events/"+event.ID), "main", letterCase)
	event, err = s.NewPublisher().Publish(s.Operator, "acme", publish.Event{Type: "a", Payload: []byte("1"), Channels: []string{"us"}})
	s.Must(err)
	page = owner.Get("/a/acme/events/" + event.ID)
	site.WantText(t, page, "[data-finding=unsent]", letterCase)
	site.WantText(t, page, "[data-missed]", letterCase)
	site.WantText(t, owner.Get("/a/acme/endpoints/"+e.ID), "[data-health]", letterCase)
	site.WantText(t, support.Get("/staff/accounts/acme"), "#reply", letterCase)

	s.API.Do("PATCH", "/api/v1/accounts/acme/endpoints/"+e.ID, `{"channels": ["us"]}`).Want(200)
	page = owner.Get("/a/acme/events/" + event.ID)
	site.WantText(t, page, "[data-finding=unsent]", letterCase)
	site.WantText(t, page, "[data-missed]", "Its present subscriptions and channels would take it")
}

func TestEndpointThatWasHealthySaysWhenLetterCaseKeepsEventsAway(t *testing.T) {
	s, acme := site.Acme(t)
	e := s.Endpoint(acme, rig.NewReceiver(t).URL)
	owner := s.Member(acme, "own@example.com", auth.Owner)
	s.PublishPast(acme, e.ID, "a", "1", time.Minute, rig.Past{Status: 200, Ago: time.Minute})
	s.API.Do("PATCH", "/api/v1/accounts/acme/endpoints/"+e.ID, `{"channels": ["Orders"]}`).Want(200)
	_, err := s.NewPublisher().Publish(s.Operator, "acme", publish.Event{Type: "a", Payload: []byte("1"), Channels: []string{"orders"}})
	s.Must(err)
	site.WantText(t, owner.Get("/a/acme/endpoints/"+e.ID), "[data-health]", "Orders differs from orders only in letter case")
}

func TestEndpointFormEditsAndMergesChannels(t *testing.T) {
	s, acme := site.Acme(t)
	e := s.Endpoint(acme, rig.NewReceiver(t).URL)
	owner, edit := s.Member(acme, "own@example.com", auth.Owner), "/a/acme/endpoints/"+e.ID+"/edit"
	want := func(channels ...string) {
		t.Helper()
		got := site.JSON[struct{ Channels []string }](s.API.Get("/api/v1/accounts/acme/endpoints/" + e.ID)).Channels
		if slices.Sort(got); !slices.Equal(got, channels) {
			t.Errorf("its channels are %q, want %q", got, channels)
		}
	}
	if owner.Get(edit).Find("details:not([open]) #channels").Length() != 1 {
		t.Error("an endpoint without channels does not have them folded away")
	}
	owner.Get(edit).Form("main form").Submit("channels", "eu, uk").Want(303)
	want("eu", "uk")

	stale := owner.Get(edit).Form("main form")
	owner.Get(edit).Form("main form").Submit("channels", "eu, us").Want(303)
	merged := stale.Submit("channels", "eu, uk, jp").Want(409)
	site.WantText(t, merged, "[data-changes]", "Channels: now eu, us")
	merged.Form("main form").Submit().Want(303)
	want("eu", "jp", "us")

	stale = owner.Get(edit).Form("main form")
	owner.Get(edit).Form("main form").Submit("channels", "eu, jp, US").Want(303)
	stale.Submit("channels", "eu, EU, jp, us").Want(409).Form("main form").Submit().Want(303)
	want("EU", "US", "eu", "jp")

	// The migration to exact channels can leave more than ten.
	s.Exec("UPDATE endpoints SET channels = string_to_array('a,b,c,d,e,f,g,h,i,j,J', ',')")
	owner.Get(edit).Form("main form").Submit("description", "Still editable").Want(303)

	if owner.Get(edit).Form("main form").Submit("channels", strings.Repeat("x", 200)).Want(422).Find("details[open] #channels[aria-invalid]").Length() != 1 {
		t.Error("a refused channel is not marked")
	}
	owner.Get(edit).Form("main form").Submit("channels", "").Want(303)
	want()
}

func TestChannelsAreComparedExactly(t *testing.T) {
	s, acme := site.Acme(t)
	wanted := s.Endpoint(acme, "https://example.com/a", endpoint.Fields{Channels: &[]string{"proj_aB3"}})
	s.Endpoint(acme, "https://example.com/b", endpoint.Fields{Channels: &[]string{"proj_Ab3"}})
	publishIn := func(key string, channels ...string) publish.Receipt {
		return s.PublishEvent("acme", publish.Event{Type: "a", Payload: []byte("1"), Channels: channels, IdempotencyKey: key})
	}
	first := publishIn("key", "proj_aB3")
	if len(first.Deliveries) != 1 || first.Deliveries[0].EndpointID != wanted.ID {
		t.Errorf("it went to %v", first.Deliveries)
	}
	if both := publishIn("", "proj_aB3", "proj_Ab3"); len(both.Deliveries) != 2 {
		t.Errorf("an event in both went to %v", both.Deliveries)
	}
	// Stored hashes were made after the second spelling was dropped.
	if repeat := publishIn("key", "proj_aB3", "proj_Ab3"); repeat.ID != first.ID {
		t.Errorf("the repeat made %s", repeat.ID)
	}
}
