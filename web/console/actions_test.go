package console_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestErasureWithNarrowedAccountsCountsAgainAndErasesThoseAlone(t *testing.T) {
	s := newOperatorScene(t)
	s.Publish(s.Account("other"), "a", `"theirs"`)
	s.Publish(s.Scope, "a", `"ours"`)
	since := time.Now().Add(-time.Hour).UTC().Format(time.RFC3339Nano)
	preview := s.admin.Get("/staff/bulk-actions").Form("#new-action").Fill("action", "erase", "since", since).To("/staff/bulk-actions?count=on").Submit().Follow()
	site.WantText(t, preview, "#preview", "2 events in 2 accounts")

	recounted := preview.Form("#new-action").Submit("accounts", "acme", "reason", "On request").Want(409)
	site.WantText(t, recounted, "#new-action", "Nothing was done", "1 event in 1 account")
	s.Publish(s.Scope, "a", `"after the count"`)
	progress := recounted.Form("#new-action").Submit().Location()
	s.round()
	site.WantText(t, s.admin.Get(progress), "#bulk", "Finished", "Total1Erased1", "On request")
	testenv.WantIn(t, "what is stored", rig.Unsealed(t, s.DB), `"theirs"`, `"after the count"`)
	s.WantCount(1, "withdrawals")
}

func TestDryRunsSetIsStartedByItsIDAndWithTheSameOptions(t *testing.T) {
	s := newOperatorScene(t)
	s.Publish(s.Scope, "a", "1")
	const request = `{"action": "withdraw", "since": "2020-01-01", "reason": "r", %s}`
	dry := site.JSON[struct {
		PreviewID string `json:"preview_id"`
	}](s.API.Do("POST", "/api/v1/bulk-actions", fmt.Sprintf(request, `"dry_run": true`)).Want(200))
	s.API.Get("/api/v1/bulk-actions/" + dry.PreviewID).Want(404)
	s.Publish(s.Scope, "a", "2")
	s.API.Do("POST", "/api/v1/bulk-actions", fmt.Sprintf(request, `"accounts": ["acme"], "preview_id": "`+dry.PreviewID+`"`)).Want(409)
	for range 2 {
		if a := s.finish(s.API.Do("POST", "/api/v1/bulk-actions", fmt.Sprintf(request, `"preview_id": "`+dry.PreviewID+`"`))); a != (bulkAction{dry.PreviewID, "finished", 1, 1}) {
			t.Errorf("the action is %+v", a)
		}
	}
	s.WantCount(1, "withdrawals")
}

func TestErasingASubjectCountsFirstAndNamesAnotherLetterCase(t *testing.T) {
	s := newOperatorScene(t)
	for _, subject := range []string{"usr_Ab1", "usr_Ab1", "usr_ab1", "usr_Ab12"} {
		s.API.Do("POST", site.AcmeAPI+"/events", `{"type": "a", "payload": 1, "subject": "`+subject+`"}`).Want(202)
	}
	form := func() site.Form { return s.admin.Get("/staff/accounts/acme").Form(`[action$=erasures]`) }
	site.WantText(t, form().Submit("subject", "USR_AB12").Want(422), ".field-error", `"usr_Ab12" is`, "nothing was erased")
	s.API.Do("POST", site.AcmeAPI+"/erasures", `{"subject": "USR_AB12"}`).Want(422)
	site.WantText(t, form().Submit("subject", "nobody").Want(422), ".field-error", "nothing to erase")
	nobody := s.finish(s.API.Do("POST", site.AcmeAPI+"/erasures", `{"subject": "nobody"}`))
	site.WantText(t, s.admin.Get("/staff/bulk-actions/"+nobody.ID), "#bulk .pill.neutral", "nothing to do")

	preview := form().Submit("subject", " usr_Ab1 ").Want(200)
	site.WantText(t, preview, "#preview", "2 events to erase", "left alone: usr_ab1")
	s.WantCount(0, "events_being_withdrawn")
	progress := preview.Form("#preview").Submit().Location()
	s.round()
	site.WantText(t, s.admin.Get(progress), "#bulk", "Total2Erased2")
	s.WantCount(2, "events WHERE subject IS NOT NULL")
	if tables := s.TablesHolding("usr_Ab1[^2]"); len(tables) > 0 {
		t.Errorf("the subject is still in %s", tables)
	}
}

func TestBulkRecoveryInWhichNothingArrivedIsNotGreenAndGoesOnWithTheRest(t *testing.T) {
	s := newOperatorScene(t)
	hook := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{MaxInFlight: new(2)}).ID
	for range 23 {
		s.PublishPast(s.Scope, hook, "a", "1", time.Hour, site.FailedAt(time.Hour))
	}
	s.Receiver.Script(rig.Status(503))
	s.StartWorker()
	a := s.finish(s.API.Do("POST", "/api/v1/bulk-actions", `{"action": "recover", "since": "2020-01-01", "reason": "r", "per_second": 1000}`))
	page := s.admin.Get("/staff/bulk-actions/" + a.ID)
	site.WantText(t, page, "#bulk", "Total23Delivered0Failed20Remaining3", "Stopped: still down")
	site.WantText(t, page, "#bulk .pill.bad", "none worked")
	site.WantText(t, s.admin.Get("/staff/bulk-actions"), ".pill.bad", "none worked")

	s.Receiver.Script(rig.Status(200))
	rest := page.Form("[data-rest]").Submit().Location()
	s.WaitIdle()
	site.WantText(t, s.admin.Get(rest), "#bulk", "Total3Delivered3", "the rest of an earlier one")
	if again := site.JSON[bulkAction](s.API.Do("POST", "/api/v1/bulk-actions/"+a.ID+"/continue", "").Want(202)); !strings.HasSuffix(rest, again.ID) {
		t.Errorf("going on again gave %s, want %s", again.ID, rest)
	}
	s.API.Do("POST", "/api/v1"+strings.TrimPrefix(rest, "/staff")+"/continue", "").Want(409)
}

func TestMistypedHoldIsRefusedAndSpacesSeparateTypes(t *testing.T) {
	s := newOperatorScene(t)
	s.Account("other")
	for _, eventType := range []string{"invoice.paid", "order.created", "Order shipped"} {
		s.Publish(s.Scope, eventType, "1")
	}
	place := func(name, types string, more ...string) site.Response {
		form := url.Values{"name": {name}, "reason": {"r"}, "event_types": {types}, "accounts": {"acme other"}}
		for _, ticked := range more {
			form.Set(ticked, "on")
		}
		return s.admin.Post("/staff/holds", form)
	}
	site.WantText(t, place("typo", "order.created, invoice.payed").Want(422), "#new-hold", `did you mean "invoice.paid"`, "as they are typed")
	site.WantText(t, place("family", "invoce.*").Want(422), ".field-error", `did you mean "invoice.*"`)
	s.API.Do("PUT", "/api/v1/holds/typo", `{"reason": "r", "event_types": ["invoice.payed"]}`).Want(422)
	s.API.Do("POST", "/api/v1/bulk-actions", `{"action": "withdraw", "since": "2020-01-01", "reason": "r", "event_types": ["invoice.payed"]}`).Want(422)
	s.WantCount(0, "holds")

	site.WantText(t, place("two", "invoice.paid order.created, order shipped").Follow(), ".notice, [data-hold=two]",
		"Sending is held", "invoice.paid, order.created, order shipped events in acme, other")
	for name, placed := range map[string]site.Response{"new": place("new", "refund.made"), "typed": place("typed", "invoice.payed", "types_as_typed")} {
		page := placed.Follow()
		site.WantText(t, page, "[data-hold="+name+"] [data-unknown-types]", "No event of the last week has the type")
		if notice := page.Text(".notice"); notice != "" {
			t.Errorf("a hold that stops nothing yet says %q", notice)
		}
	}
}
