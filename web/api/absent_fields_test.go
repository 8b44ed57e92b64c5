package api_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestPutOfAnEventTypeKeepsAbsentFieldsAndClearsNullOnes(t *testing.T) {
	s := newScene(t)
	put := func(body string) string {
		got := site.JSON[struct {
			Description, Validation string
			Example, Schema         json.RawMessage
			RetryPolicy             json.RawMessage `json:"retry_policy"`
		}](s.API.Do("PUT", base+"/event-types/x", body))
		return fmt.Sprintf("%q %s %s %s %s", got.Description, got.Example, got.RetryPolicy, got.Schema, got.Validation)
	}
	for _, step := range [][2]string{
		{`{"description": "Paid", "example": {"a":1}, "retry_policy": "fixed", "schema": true, "validation": "reject"}`, `"Paid" {"a":1} "fixed" true reject`},
		{`{"validation": "off"}`, `"Paid" {"a":1} "fixed" true off`},
		{`{}`, `"Paid" {"a":1} "fixed" true off`},
		{`{"example": null, "validation": null}`, `"Paid" null "fixed" true warn`},
		{`{"description": null, "retry_policy": null, "schema": null}`, `"" null null null warn`},
	} {
		if got := put(step[0]); got != step[1] {
			t.Errorf("after %s it is %s, want %s", step[0], got, step[1])
		}
	}
}

func TestChangesToOneEventTypeAtOnceAreAllKept(t *testing.T) {
	s := newScene(t)
	var all errgroup.Group
	for _, spec := range []eventtype.Spec{{Description: new("Paid")}, {Example: []byte("1")}, {RetryPolicy: new("fixed")}, {Schema: []byte("true")}} {
		all.Go(func() error {
			_, _, err := eventtype.Put(t.Context(), s.DB, s.Operator, "x", spec)
			return err
		})
	}
	s.Must(all.Wait())
	if s.Count("event_types WHERE description = 'Paid' AND example = '1' AND retry_policy = 'fixed' AND schema = 'true'") != 1 {
		t.Error(s.API.Get(base + "/event-types/x"))
	}
}

func TestPutOfAnAccountKeepsAbsentFieldsAndClearsNullOnes(t *testing.T) {
	s := newScene(t)
	put := func(body string) string {
		got := site.JSON[struct {
			Name, Label string
			Suspended   bool
			Emails      []string `json:"alert_emails"`
			Metadata    map[string]string
			Limits      struct {
				Endpoints int `json:"max_endpoints"`
				InFlight  int `json:"max_in_flight"`
			}
		}](s.API.Do("PUT", acme, body).Want(200))
		return fmt.Sprint(got)
	}
	for _, step := range [][2]string{
		{
			`{"name": "A", "label": "L", "suspended": true, "alert_emails": ["a@example.com"], "metadata": {"k": "v"}, "limits": {"max_endpoints": 5, "max_in_flight": 6}}`,
			"{A L true [a@example.com] map[k:v] {5 6}}",
		},
		{`{"limits": {"max_in_flight": 7}}`, "{A L true [a@example.com] map[k:v] {5 7}}"},
		{`{"name": "B", "label": null, "limits": {"max_in_flight": null}}`, "{B  true [a@example.com] map[k:v] {5 0}}"},
		{`{"suspended": null, "alert_emails": null, "metadata": null, "limits": null}`, "{B  false [] map[] {0 0}}"},
	} {
		if got := put(step[0]); got != step[1] {
			t.Errorf("after %s it is %s, want %s", step[0], got, step[1])
		}
	}
	s.API.Do("PUT", base+"/accounts/nameless", `{}`).Want(422)
}
