package web_test

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// markup would add an element with the id "broke" to a page that took it as HTML.
// It has no space, so that it fits in a URL.
const markup = `"'></title></textarea></pre></select><script/id="broke">alert(1)</script>{}=cmd()';--`

func TestUsersTextStaysTextOnEveryPage(t *testing.T) {
	s := site.NewScene(t)
	s.StartWorker()
	quoted, err := json.Marshal(markup)
	s.Must(err)
	s.API.Do("PUT", "/api/v1/accounts/acme", `{"name": `+string(quoted)+`}`).Want(200)
	redirecting := receiver.NewRaw(t, receiver.Reply("HTTP/1.1 301 Moved\r\nLocation: /"+markup+"\r\nContent-Length: 0\r\n\r\n"))
	garbled := receiver.NewRaw(t, receiver.Reply(markup+"\r\n\r\n"))
	fields := endpoint.Fields{Description: new(markup + "\n" + markup), EventTypes: &[]string{markup}}
	path := "/a/acme/endpoints/" + s.Endpoint(s.Scope, redirecting.URL+"/"+markup, fields).ID
	s.Endpoint(s.Scope, garbled.URL, fields)
	unmatched := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{EventTypes: &[]string{"not" + markup}})

	pages := []string{
		"/a/acme", "/a/acme/endpoints", path, path + "/edit", path + "/delete", "/a/acme/endpoints/" + unmatched.ID,
		"/a/acme/deliveries", "/a/acme/deliveries?event_type=" + url.QueryEscape(markup),
	}
	payload := `"` + strings.ReplaceAll(markup, `"`, `\"`) + `"`
	event := s.PublishEvent("acme", publish.Event{Type: markup, Payload: []byte(payload), IdempotencyKey: markup})
	for _, d := range event.Deliveries {
		pages = append(pages, "/a/acme/deliveries/"+s.WaitState(s.Scope, d.ID, history.Retrying).ID)
	}
	_, _, err = eventtype.Put(t.Context(), s.DB, s.Operator, markup, eventtype.Spec{Description: new(markup), Example: []byte(payload)})
	s.Must(err)
	choice := url.Values{"since": {"2020-01-01"}, "event_types": {markup}}
	pages = append(pages,
		"/a/acme/events", "/a/acme/events/"+event.ID, "/a/acme/event-types", "/a/acme/activity", path+"/recover?"+choice.Encode(),
		"/a/acme/events?q="+url.QueryEscape(markup), "/a/acme/events?q=absent"+url.QueryEscape(markup)+"&type="+url.QueryEscape(markup),
		s.Owner.Post(path+"/recover", choice).Want(303).Location())
	for _, path := range pages {
		page := s.Owner.Get(path).Want(200)
		if !strings.Contains(page.Text("main"), markup) && page.Find("#event_types").AttrOr("value", "") != markup {
			t.Errorf("%s does not show the text: %s", path, page)
		}
		site.WantText(t, page, ".account-name", markup)
		if page.Find("#broke, script:not([src])").Length() > 0 {
			t.Errorf("%s took text as markup", path)
		}
		testenv.WantIn(t, "the content security policy of "+path, page.Header.Get("Content-Security-Policy"), "script-src 'self';")
	}
}

func TestBadAddressGetsAPageThatNamesTheCause(t *testing.T) {
	s := site.NewScene(t)
	for _, c := range []struct {
		path   string
		status int
		cause  string
	}{
		{"/nowhere", 404, "othing is served"},
		{"/logout", 405, "does not take GET"},
		{"/a/acme/deliveries/dlv_absent", 404, `"dlv_absent" was not found`},
		{"/a/acme/deliveries/" + url.PathEscape(markup), 404, "was not found"},
		{"/a/acme/deliveries/%00", 400, "NUL"},
		{"/a/acme/deliveries?event_type=%ff", 400, "UTF-8"},
		{"/a/acme/deliveries?state=" + url.QueryEscape(`<b id=broke>`), 422, "is not one of"},
		{"/a/acme/deliveries?cursor=stale", 422, "earlier page"},
		{"/a/acme/deliveries?cause=200", 422, "other than 2xx"},
		{"/a/acme/deliveries?tz=Atlantis", 422, "is not a time zone"},
		{"/a/acme/deliveries?since=2027-01-02&until=2027-01-01", 422, "before the start"},
		{"/a/acme/events?since=" + url.QueryEscape(`<b id=broke>`), 422, "is not a time"},
		{"/a/acme/events?q=" + strings.Repeat("a", 501), 422, "limit is 500"},
		{"/a/acme/events?tz=Local", 422, "is not a time zone"},
	} {
		page := s.Owner.Get(c.path).Want(c.status)
		site.WantText(t, page, "main", c.cause)
		if page.Find("#broke").Length() > 0 {
			t.Errorf("%s took text as markup", c.path)
		}
	}
}
