package withdraw_test

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// note adds an entry with a reason to an account's audit log or, with no account, to the installation's.
func note(t *testing.T, r *rig.Rig, accountID, reason string) {
	t.Helper()
	r.Must(audit.RecordAs(t.Context(), r.DB.Queries, auth.Actor{Name: "Sam", Kind: auth.ByStaff, Reason: reason}, accountID, audit.Note{Action: audit.StartedImpersonation}))
}

func wantReasons(t *testing.T, r *rig.Rig, want ...string) {
	t.Helper()
	got := testenv.Value[[]string](t, r.DB.Pool, "SELECT array_agg(reason ORDER BY created_at) FROM audit_log WHERE actor = 'Sam'")
	if !slices.Equal(got, want) {
		t.Errorf("the reasons are\n     %q\nwant %q", got, want)
	}
}

// eraseTogether publishes an event for each subject, and erases them in one step.
func eraseTogether(t *testing.T, r *rig.Rig, subjects ...string) {
	t.Helper()
	batch := withdraw.Batch{Reason: withdraw.ErasureReason, Erase: true}
	for _, subject := range subjects {
		batch.EventIDs = append(batch.EventIDs, r.PublishEvent("acme", publish.Event{Type: "a", Payload: []byte("1"), Subject: subject}).ID)
	}
	r.Must(r.DB.Write(t.Context(), func(q *store.Queries) error {
		_, err := batch.Apply(t.Context(), q)
		return err
	}))
}

func TestErasureTakesASubjectOutOfTextsOnlyWhereItMeansThatPerson(t *testing.T) {
	r, _ := rig.Acme(t)
	r.Account("other")
	for _, entry := range [][2]string{
		{"acme", "Customer 4711 asked, not 47110"}, {"", "Ticket 4711"}, {"other", "Ticket 4711 of Anna Lee"},
		{"acme", "ANNA LEE, or Anna+Lee, or Anna%20Lee"}, {"", "For Anna Lee, and Anna"}, {"acme", `Of a.b(c)[d]\e+$, not axb(c)[d]\e+$`}, {"acme", "Zoë Ütz's"},
	} {
		note(t, r, entry[0], entry[1])
	}
	eraseTogether(t, r, "4711", "Anna", "Anna Lee", `a.b(c)[d]\e+$`, "Zoë Ütz")
	wantReasons(t, r, "Customer [erased] asked, not 47110", "Ticket 4711", "Ticket 4711 of Anna Lee",
		"[erased], or [erased], or [erased]", "For [erased], and Anna", `Of [erased], not axb(c)[d]\e+$`, "[erased]'s")
}

func TestOneStepErasesHundredsOfLongSubjects(t *testing.T) {
	r, _ := rig.Acme(t)
	var subjects []string
	for range 250 {
		subjects = append(subjects, strings.Repeat(rand.Text()+" é/", 9)[:publish.MaxSubjectBytes-1]+"x")
	}
	note(t, r, "acme", "About "+subjects[0]+" and "+subjects[249])
	eraseTogether(t, r, subjects...)
	wantReasons(t, r, "About [erased] and [erased]")
}

func TestErasingASubjectThatNoEventHasRewritesNothing(t *testing.T) {
	s, _ := site.Acme(t)
	note(t, s.Rig, "acme", "Ticket 4711")
	s.API.Do("POST", site.AcmeAPI+"/erasures", `{"subject": "4711"}`).Want(202)
	s.Must(s.Jobs().Once(t.Context()))
	wantReasons(t, s.Rig, "Ticket 4711")
}
