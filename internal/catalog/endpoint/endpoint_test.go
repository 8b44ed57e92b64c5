package endpoint_test

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/message"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// start gives an account, and the URL of a receiver.
func start(t *testing.T) (*rig.Rig, auth.Scope, string) {
	t.Parallel()
	r := rig.New(t)
	return r, r.Account("acme"), rig.NewReceiver(t).URL
}

func TestUpdateChangesOnlyTheFieldsThatAreGiven(t *testing.T) {
	r, scope, url := start(t)
	made := r.Endpoint(scope, " "+url+"/Hook\n", endpoint.Fields{
		Description: new(" Billing "), EventTypes: &[]string{"a.*", "A.*"}, RetryPolicy: new("Fixed"),
	})
	got, err := r.Endpoints.Update(t.Context(), scope, made.ID, endpoint.Fields{Status: new("Paused")})
	r.Must(err)
	want := endpoint.Endpoint{
		ID: made.ID, Target: cloud.Target{Kind: cloud.HTTP}, URL: url + "/Hook", Description: "Billing", EventTypes: []string{"a.*"}, RetryPolicy: new("fixed"),
		MaxInFlight: 32, OrderBy: endpoint.AsOne, Status: endpoint.Paused, StatusVersion: got.StatusVersion, CreatedAt: made.CreatedAt, UpdatedAt: got.UpdatedAt,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestBadFieldIsRefusedByNameAndChangesNothing(t *testing.T) {
	r, scope, url := start(t)
	made := r.Endpoint(scope, url)
	for _, c := range []struct {
		field  string
		fields endpoint.Fields
	}{
		{"url", endpoint.Fields{URL: new("")}},
		{"url", endpoint.Fields{URL: new("hooks.test/in")}},
		{"url", endpoint.Fields{URL: new(url + "/" + strings.Repeat("x", 2048))}},
		{"url", endpoint.Fields{URL: new(url + "/moved?token=****")}},
		{"description", endpoint.Fields{URL: &url, Description: new(strings.Repeat("x", 1025))}},
		{"event_types", endpoint.Fields{URL: &url, EventTypes: &[]string{""}}},
		{"secret", endpoint.Fields{URL: &url, Secret: new("short")}},
		{"retry_policy", endpoint.Fields{URL: &url, RetryPolicy: new("absent")}},
		{"retry_policy", endpoint.Fields{URL: &url, RetryPolicy: new("not\x00a name")}},
		{"max_in_flight", endpoint.Fields{URL: &url, MaxInFlight: new(0)}},
		{"max_in_flight", endpoint.Fields{URL: &url, MaxInFlight: new(257)}},
		{"status", endpoint.Fields{URL: &url, Status: new("deleted")}},
	} {
		_, _, onCreate := r.Endpoints.Create(t.Context(), scope, c.fields, "")
		_, onUpdate := r.Endpoints.Update(t.Context(), scope, made.ID, c.fields)
		for _, err := range []error{onCreate, onUpdate} {
			if !fault.Is(err, fault.KindInvalid) || !strings.HasPrefix(err.Error(), c.field+": ") {
				t.Errorf("got %v, want a refusal of %s", err, c.field)
			}
		}
	}
	guarded := r.Endpoints
	guarded.Network.Allow = nil
	for _, f := range []endpoint.Fields{{}, {URL: &url}} {
		if _, _, err := guarded.Create(t.Context(), scope, f, ""); !fault.Is(err, fault.KindInvalid) {
			t.Errorf("no URL, or one on loopback without leave: got %v", err)
		}
	}
	if all, err := r.Endpoints.All(t.Context(), scope); err != nil || !reflect.DeepEqual(all, []endpoint.Endpoint{made}) {
		t.Errorf("the endpoints are now %+v: %v", all, err)
	}
}

func TestLimitCannotBeRacedAndDeletingMakesRoom(t *testing.T) {
	r, scope, url := start(t)
	r.Endpoints.MaxPerAccount = 3
	first := r.Endpoint(scope, url)
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			_, _, err := r.Endpoints.Create(t.Context(), scope, endpoint.Fields{URL: &url}, "")
			if err != nil && (!fault.Is(err, fault.KindConflict) || !strings.Contains(err.Error(), "limit of 3")) {
				t.Errorf("got %v, want a refusal that names the limit", err)
			}
		})
	}
	all.Wait()
	if n := r.Count("endpoints"); n != 3 {
		t.Errorf("the account has %d endpoints", n)
	}
	r.Endpoint(r.Account("other"), url)
	r.SetStatus(scope, first.ID, endpoint.Deleted)
	r.Endpoint(scope, url)
}

func TestIdempotencyKeyMakesOneEndpointPerAccount(t *testing.T) {
	r, scope, url := start(t)
	r.Endpoints.MaxPerAccount = 1 // a repeat is answered even at the limit
	answers := make([]string, 4)
	var all sync.WaitGroup
	for i := range answers {
		all.Go(func() {
			e, secret, err := r.Endpoints.Create(t.Context(), scope, endpoint.Fields{URL: &url}, "key")
			answers[i] = fmt.Sprint(e.ID, secret, err)
		})
	}
	all.Wait()
	for _, answer := range answers {
		if answer != answers[0] || !strings.Contains(answer, "whsec_") {
			t.Errorf("one answer is %s, and another %s", answer, answers[0])
		}
	}
	changed := endpoint.Fields{URL: new(url + "/other")}
	if _, _, err := r.Endpoints.Create(t.Context(), scope, changed, "key"); !fault.Is(err, fault.KindConflict) || !strings.Contains(err.Error(), "Idempotency-Key") {
		t.Errorf("the key with another request: got %v", err)
	}
	if _, _, err := r.Endpoints.Create(t.Context(), r.Account("other"), changed, "key"); err != nil {
		t.Errorf("the key in another account: got %v", err)
	}
}

func TestSecretsAreSealedAtRestAndSurviveSavingTheirMasks(t *testing.T) {
	r, scope, url := start(t)
	const secret = "a raw signing secret"
	url = strings.Replace(url, "//", "//ann:hunter2@", 1) + "/in?token=sesame"
	made, _, err := r.Endpoints.Create(t.Context(), scope, endpoint.Fields{URL: &url, Secret: new(secret)}, "key")
	r.Must(err)
	_, err = r.Endpoints.Update(t.Context(), scope, made.ID, endpoint.Fields{URL: &made.URL, Secret: new(" ")})
	r.Must(err)

	for _, hidden := range []string{secret, "hunter2", "sesame"} {
		// A row as text has its bytea columns in hex.
		if r.Count("endpoints e WHERE strpos(e::text, $1) > 0 OR strpos(e::text, $2) > 0", hidden, fmt.Sprintf("%x", hidden)) > 0 {
			t.Errorf("%q is stored in the clear", hidden)
		}
	}
	var sealed []byte
	r.Must(r.DB.Pool.QueryRow(t.Context(), "SELECT url_sealed FROM endpoints").Scan(&sealed))
	if got, err := r.Box.Open(made.ID, sealed); got != url {
		t.Errorf("the URL is now %q: %v", got, err)
	}
	if got, err := r.Endpoints.Reveal(t.Context(), scope, made.ID); got != secret {
		t.Errorf("the secret is now %q: %v", got, err)
	}
}

// wantAnswers tries Get, Secret, Update and Delete. A kind of zero is no refusal.
func wantAnswers(t *testing.T, r *rig.Rig, scope auth.Scope, id string, onGet, onOthers fault.Kind) {
	t.Helper()
	if _, err := r.Endpoints.Get(t.Context(), scope, id); onGet == 0 && err != nil || onGet != 0 && !fault.Is(err, onGet) {
		t.Errorf("Get: got %v", err)
	}
	_, onSecret := r.Endpoints.Reveal(t.Context(), scope, id)
	_, onUpdate := r.Endpoints.Update(t.Context(), scope, id, endpoint.Fields{Status: new("active")})
	for name, err := range map[string]error{"Secret": onSecret, "Update": onUpdate, "Delete": r.Endpoints.Delete(t.Context(), scope, id)} {
		if !fault.Is(err, onOthers) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDeletionRemovesSecretsAndOwedSendsAndKeepsHistory(t *testing.T) {
	r, scope, url := start(t)
	made := r.Endpoint(scope, url)
	id := r.PublishOne(scope)
	r.AddPast(id, rig.Past{Status: 500})
	r.Must(r.Endpoints.Delete(t.Context(), scope, made.ID))

	wantAnswers(t, r, scope, made.ID, fault.KindNotFound, fault.KindNotFound)
	if r.Count("endpoints WHERE url_sealed <> '' OR secret_sealed <> ''")+r.Count("owed_sends") != 0 {
		t.Error("a secret or an owed send is left")
	}
	if d := r.Delivery(scope, id); len(d.Attempts) != 1 || d.Destination.URL != url || d.Destination.Status != endpoint.Deleted {
		t.Errorf("the delivery is %+v", d)
	}
	if all, err := r.Endpoints.All(t.Context(), scope); len(all) != 0 || err != nil {
		t.Errorf("the list has %+v: %v", all, err)
	}
}

func TestViewerOnlyReadsAndAStrangerFindsNothing(t *testing.T) {
	r, scope, url := start(t)
	made, viewer := r.Endpoint(scope, url), r.User(scope, "vi@example.com", auth.Viewer)
	wantAnswers(t, r, viewer, made.ID, 0, fault.KindForbidden)
	wantAnswers(t, r, r.Account("other"), made.ID, fault.KindNotFound, fault.KindNotFound)
	wantAnswers(t, r, auth.Scope{}, made.ID, fault.KindNotFound, fault.KindNotFound)
	if _, _, err := r.Endpoints.Create(t.Context(), viewer, endpoint.Fields{URL: &url}, ""); !fault.Is(err, fault.KindForbidden) {
		t.Errorf("Create: got %v", err)
	}
}

func TestOneEditCanReplaceTheSecretAndMoveAuthorizationIntoTheURL(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	scope := r.Account("acme")
	e := r.Endpoint(scope, "https://api.example.com/hooks", endpoint.Fields{Headers: &[]message.Header{{Name: "Authorization", Value: "Bearer sample"}}})
	got, err := r.Endpoints.Update(t.Context(), scope, e.ID, endpoint.Fields{
		URL: new("https://user:sample@api.example.com/hooks"), Secret: new("the customer's own secret"), Headers: &[]message.Header{},
	})
	if err != nil || len(got.Headers) != 0 {
		t.Errorf("the headers are %v: %v", got.Headers, err)
	}
}
