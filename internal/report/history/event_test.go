package history_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// eventPages writes the types on each page, as "[c b][a]".
func eventPages(t *testing.T, r *rig.Rig, scope auth.Scope, filter history.EventFilter, limit int) (pages string) {
	t.Helper()
	for request := (keyset.Request{Limit: limit}); pages == "" || request.Cursor != ""; {
		page, err := history.ListEvents(t.Context(), r.DB, scope, filter, request)
		r.Must(err)
		var types []string
		for _, e := range page.Items {
			types = append(types, e.Type)
		}
		pages, request.Cursor = pages+fmt.Sprint(types), page.Next
	}
	return pages
}

func TestEventsAreFilteredAndPagedWithinTheirAccount(t *testing.T) {
	r, scope := rig.Acme(t)
	other := r.Account("other")
	r.Publish(scope, "a", "1")
	atB := r.Publish(scope, "b", "1").CreatedAt.Format(time.RFC3339Nano)
	r.Publish(scope, "A", "1")
	r.Publish(scope, "c", "1")
	foreign := r.Publish(other, "a", "1")

	for filter, want := range map[history.EventFilter]string{
		{}:                                 "[c A][b a]",
		{Type: " a "}:                      "[A a]",
		{Type: "d"}:                        "[]",
		{Period: input.Period{Since: atB}}: "[c A][b]",
		{Period: input.Period{Until: atB}}: "[a]",
	} {
		if got := eventPages(t, r, scope, filter, 2); got != want {
			t.Errorf("%+v gives %s, want %s", filter, got, want)
		}
	}
	if _, err := history.GetEvent(t.Context(), r.DB, scope, foreign.ID); !fault.Is(err, fault.KindNotFound) {
		t.Errorf("another account's event: got %v", err)
	}
}

func TestPageOfLargePayloadsEndsEarlyAndLosesNothing(t *testing.T) {
	r, scope := rig.Acme(t)
	for _, eventType := range []string{"a", "b", "c", "d", "e"} {
		r.Publish(scope, eventType, strings.Repeat("1", rig.MaxPayloadBytes))
	}
	if got := eventPages(t, r, scope, history.EventFilter{}, 10); got != "[e d c b][a]" {
		t.Errorf("the pages are %s", got)
	}
}
