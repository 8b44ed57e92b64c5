package publish_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func setSchema(t *testing.T, r *rig.Rig, schema string, validation eventtype.Validation) {
	t.Helper()
	_, _, err := eventtype.Put(t.Context(), r.DB, r.Operator, "Invoice.paid", eventtype.Spec{Schema: []byte(schema), Validation: &validation})
	r.Must(err)
}

func TestChangeOfSchemaHoldsForTheNextPublishOfEveryPublisher(t *testing.T) {
	r, _ := rig.Acme(t)
	publishers := []*publish.Publisher{r.NewPublisher(), r.NewPublisher()}
	want := func(rejected bool, mismatches int) {
		t.Helper()
		before := r.Count("schema_mismatches")
		for _, p := range publishers {
			_, err := p.Publish(r.Operator, "acme", publish.Event{Type: "invoice.PAID", Payload: []byte(`"text"`)})
			if fault.Is(err, fault.KindInvalid) != rejected || !rejected && err != nil {
				t.Errorf("got %v, and rejected should be %v", err, rejected)
			}
		}
		if added := r.Count("schema_mismatches") - before; added != mismatches {
			t.Errorf("%d mismatches were noted, want %d", added, mismatches)
		}
	}
	want(false, 0)
	first := publish.Event{Type: "invoice.paid", Payload: []byte(`"text"`), IdempotencyKey: "first"}
	accepted, err := publishers[0].Publish(r.Operator, "acme", first)
	r.Must(err)

	setSchema(t, r, `{"type": "object"}`, "")
	want(false, 2)
	setSchema(t, r, "", eventtype.Reject)
	want(true, 0)
	if again, err := publishers[1].Publish(r.Operator, "acme", first); err != nil || again.ID != accepted.ID {
		t.Errorf("a repeat got %+v, %v", again, err)
	}
	setSchema(t, r, `{"type": "string"}`, "")
	want(false, 0)
	setSchema(t, r, `{"type": "object"}`, eventtype.Off)
	want(false, 0)
	setSchema(t, r, "", eventtype.Reject)
	want(true, 0)
	r.Must(eventtype.Delete(t.Context(), r.DB, r.Operator, "invoice.paid"))
	want(false, 0)
}

func TestBatchKeepsItsOrderAroundWhatASchemaRejects(t *testing.T) {
	r, _ := rig.Acme(t)
	r.Account("other")
	// No other test has this text, so it is read from the database.
	r.Exec(`INSERT INTO event_types (name, description, schema, validation) VALUES ('checked', '', '{"maximum": 31}', 'reject')`)
	var items []publish.Item
	for _, payload := range []string{"1", "32", "2", "33", "3"} {
		for _, account := range []string{"acme", "other"} {
			for _, eventType := range []string{"checked", "free"} {
				items = append(items, publish.Item{Account: account, Event: publish.Event{Type: eventType, Payload: []byte(payload)}})
			}
		}
	}
	last := map[string]int{}
	for i, result := range r.NewPublisher().PublishAll(t.Context(), r.Operator, items) {
		item := items[i]
		if item.Type == "checked" && len(item.Payload) > 1 {
			if result.Err == nil || result.Err.Error() != "payload: must be at most 31" {
				t.Errorf("item %d got %v", i, result.Err)
			}
			continue
		}
		r.Must(result.Err)
		if last[item.Account]++; r.Count("events WHERE id = $1 AND sequence = $2", result.Receipt.ID, last[item.Account]) != 1 {
			t.Errorf("item %d is out of order", i)
		}
	}
	if r.Count("count_log, generate_series(1, rejections)") != 4 {
		t.Error("the rejections were not counted once each")
	}
}
