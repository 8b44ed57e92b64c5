package endpoint_test

import (
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/message"
)

func TestEachChangeMakesOneRevisionThatHoldsNoSecret(t *testing.T) {
	t.Parallel()
	r, to, ctx := rig.New(t), rig.NewReceiver(t), t.Context()
	acme := r.Account("acme")
	e := r.Endpoint(acme, to.URL+"/?token=hunter2-a", endpoint.Fields{
		Headers: &[]message.Header{{Name: "X-Key", Value: "hunter2-b"}},
		OAuth2:  &credential.OAuth2{TokenURL: to.URL, ClientID: "a", ClientSecret: "hunter2-c"},
	})
	for _, f := range []endpoint.Fields{
		{Description: new("This is no setting")},
		{URL: new(to.URL + "/?token=hunter2-d")},
		{Headers: &[]message.Header{{Name: "X-Key", Value: "hunter2-b"}}},
		{Headers: &[]message.Header{{Name: "X-Key", Value: "hunter2-e"}}},
		{Status: new("paused")},
	} {
		_, err := r.Endpoints.Update(ctx, acme, e.ID, f)
		r.Must(err)
	}
	_, err := r.Endpoints.Rotate(ctx, acme, e.ID, "", 0)
	r.Must(err)
	_, err = endpoint.Reseal(ctx, r.DB, r.Box)
	r.Must(err)
	r.Must(r.DB.Write(ctx, func(q *store.Queries) error { return endpoint.Disable(ctx, q, endpoint.Gone, e.ID) }))
	r.SetStatus(acme, e.ID, endpoint.Deleted)
	r.PublishTo(acme, to.URL)

	rows, _ := r.DB.Pool.Query(ctx, `SELECT concat_ws(', ', status, CASE WHEN new_url THEN 'URL' END, CASE WHEN new_credentials THEN 'credentials' END)
		FROM endpoint_revisions ORDER BY began_at`)
	got, err := pgx.CollectRows(rows, pgx.RowTo[string])
	r.Must(err)
	if want := []string{"active", "active, URL", "active, credentials", "paused", "paused, credentials", "disabled", "deleted"}; !slices.Equal(got, want) {
		t.Errorf("the revisions are %q, want %q", got, want)
	}
	if r.Count("endpoint_revisions a JOIN endpoint_revisions b ON b.began_at = a.ended_at") != len(got)-1 {
		t.Error("a revision does not begin as the one before it ends")
	}
	if r.Count("endpoint_revisions r WHERE r::text LIKE '%hunter2%'") > 0 {
		t.Error("a revision holds a secret")
	}
	if _, err := r.DB.Pool.Exec(ctx, "UPDATE endpoint_revisions SET filter = 'true'"); err == nil {
		t.Error("a revision can be changed")
	}
}
