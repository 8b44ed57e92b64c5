package api_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// keys follows a list to its end, two to a page, and returns one field of each item.
func (s scene) keys(path, field string, betweenPages func()) (keys []string) {
	s.t.Helper()
	for cursor := ""; ; betweenPages() {
		got := s.API.Get(path + "limit=2&cursor=" + cursor).Want(200)
		page := site.JSON[struct {
			Data []object
			Next *string `json:"next_cursor"`
		}](got)
		if page.Data == nil || len(page.Data) > 2 || !strings.Contains(got.Body, `"next_cursor"`) || len(keys) > 100 {
			s.t.Fatal(got)
		}
		for _, item := range page.Data {
			keys = append(keys, item[field].(string))
		}
		if page.Next == nil {
			return keys
		}
		cursor = *page.Next
	}
}

func TestListsPageNewestFirstWhileItemsAreAdded(t *testing.T) {
	s := newScene(t)
	n := 0
	add := func(method, path, body, field string) func() string {
		return func() string {
			n++
			number := strings.NewReplacer("#", fmt.Sprint(n))
			return site.JSON[object](s.API.Do(method, number.Replace(path), number.Replace(body)))[field].(string)
		}
	}
	s.addEndpoint(object{"url": s.receiver.URL, "event_types": []string{"sent"}})
	for _, c := range []struct {
		list, field string
		add         func() string
	}{
		{base + "/accounts", "id", add("PUT", base+"/accounts/a#", `{"name": "A"}`, "id")},
		{base + "/retry-policies", "name", add("PUT", base+"/retry-policies/p#", `{"delays_seconds": [1], "max_attempts": 1}`, "name")},
		{acme + "/users", "id", add("POST", acme+"/users", `{"email": "u#@example.com", "name": "U", "role": "viewer"}`, "id")},
		{acme + "/events", "id", add("POST", acme+"/events", event("#"), "id")},
		{acme + "/deliveries", "id", func() string { return s.publish("sent", "1").Deliveries[0].ID }},
		{acme + "/endpoints", "id", add("POST", acme+"/endpoints", `{"url": "`+s.receiver.URL+`"}`, "id")},
	} {
		want := s.keys(c.list+"?", c.field, func() {})
		for range 5 {
			want = slices.Insert(want, 0, c.add())
		}
		if got := s.keys(c.list+"?", c.field, func() { c.add() }); !slices.Equal(got, want) {
			t.Errorf("%s gave %v, want %v", c.list, got, want)
		}
	}
}

func TestPagingMissesNoneOfTheDeliveriesThatShareATime(t *testing.T) {
	s := newScene(t)
	for range 5 {
		s.Endpoint(s.scope, s.receiver.URL)
	}
	var want []string
	for _, d := range s.publish("a", "1").Deliveries {
		want = append(want, d.ID)
	}
	got := s.keys(acme+"/deliveries?", "id", func() {})
	if len(got) != 5 || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFiltersNarrowAList(t *testing.T) {
	s := newScene(t)
	paused := s.addEndpoint(object{"url": s.receiver.URL, "event_types": []string{"early"}}).ID
	s.SetStatus(s.scope, paused, endpoint.Paused)
	s.addEndpoint(object{"url": s.receiver.URL, "event_types": []string{"late"}})
	early, late := s.publish("early", "1"), s.publish("late", "2")
	between := url.QueryEscape(site.JSON[object](s.API.Get(acme + "/events/" + late.ID))["created_at"].(string))

	for query, want := range map[string]string{
		"events?type=early":                     early.ID,
		"events?since=" + between:               late.ID,
		"events?until=" + between:               early.ID,
		"deliveries?endpoint_id=" + paused:      early.Deliveries[0].ID,
		"deliveries?event_id=" + late.ID:        late.Deliveries[0].ID,
		"deliveries?event_type=late":            late.Deliveries[0].ID,
		"deliveries?state=held":                 early.Deliveries[0].ID,
		"deliveries?since=" + between:           late.Deliveries[0].ID,
		"deliveries?until=" + between:           early.Deliveries[0].ID,
		"deliveries?state=held&event_type=late": "",
	} {
		if got := strings.Join(s.keys(acme+"/"+query+"&", "id", func() {}), " "); got != want {
			t.Errorf("%s gave %q, want %q", query, got, want)
		}
	}
}
