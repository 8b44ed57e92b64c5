package rig

import (
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
)

// Account makes an account whose name is its id, and returns the operator's scope on it.
func (r *Rig) Account(id string) auth.Scope {
	r.t.Helper()
	_, _, err := account.Put(r.t.Context(), r.DB, r.Operator, id, id, nil)
	r.Must(err)
	scope, err := r.Operator.Scope(r.t.Context(), id)
	r.Must(err)
	return scope
}

// User is AddUser, and returns the scope of their login.
func (r *Rig) User(in auth.Scope, email string, role auth.Role) auth.Scope {
	r.t.Helper()
	ctx := r.t.Context()
	r.AddUser(in, email, role)
	token, err := auth.LogIn(ctx, r.DB, "", email, Password)
	r.Must(err)
	person, err := auth.Resume(ctx, r.DB, token)
	r.Must(err)
	scope, err := person.Scope(in.Account())
	r.Must(err)
	return scope
}

// RevokeKey revokes an account's key or the operator's.
func (r *Rig) RevokeKey(key apikey.Key) {
	r.t.Helper()
	ctx := r.t.Context()
	if key.AccountID == "" {
		r.Must(apikey.RevokeOfOperator(ctx, r.DB, auth.CommandLine(), key.ID))
		return
	}
	scope, err := r.Operator.Scope(ctx, key.AccountID)
	r.Must(err)
	_, err = endpoint.RevokeKey(ctx, r.DB, scope, key.ID)
	r.Must(err)
}

// Policy makes or edits a policy without jitter, and returns its name as
// endpoint.Fields takes it.
func (r *Rig) Policy(name string, maxAttempts int, delaysSeconds ...float64) *string {
	r.t.Helper()
	_, _, err := retrypolicy.Put(r.t.Context(), r.DB, r.Operator, name, retrypolicy.Spec{DelaysSeconds: delaysSeconds, MaxAttempts: maxAttempts})
	r.Must(err)
	return &name
}

// Endpoint makes an endpoint at a URL, with the other fields if they are given.
func (r *Rig) Endpoint(scope auth.Scope, url string, fields ...endpoint.Fields) endpoint.Endpoint {
	r.t.Helper()
	var f endpoint.Fields
	if len(fields) > 0 {
		f = fields[0]
	}
	f.URL = &url
	made, _, err := r.Endpoints.Create(r.t.Context(), scope, f, "")
	r.Must(err)
	return made
}

// SetStatus makes an endpoint active, paused or disabled, or deletes it.
func (r *Rig) SetStatus(scope auth.Scope, endpointID string, status endpoint.Status) {
	r.t.Helper()
	if status == endpoint.Deleted {
		r.Must(r.Endpoints.Delete(r.t.Context(), scope, endpointID))
		return
	}
	r.Edit(scope, endpointID, endpoint.Fields{Status: new(string(status))})
}

// Edit changes an endpoint.
func (r *Rig) Edit(scope auth.Scope, endpointID string, fields endpoint.Fields) {
	r.t.Helper()
	_, err := r.Endpoints.Update(r.t.Context(), scope, endpointID, fields)
	r.Must(err)
}

// Publish publishes an event.
func (r *Rig) Publish(scope auth.Scope, eventType, payload string) publish.Receipt {
	r.t.Helper()
	return r.PublishEvent(scope.Account(), publish.Event{Type: eventType, Payload: []byte(payload)})
}

// PublishEvent is Publish for an event with more fields.
func (r *Rig) PublishEvent(accountID string, event publish.Event) publish.Receipt {
	r.t.Helper()
	receipt, err := r.Publisher.Publish(r.Operator, accountID, event)
	r.Must(err)
	return receipt
}

// PublishOne publishes an invoice.paid event that one endpoint gets, and
// returns the id of that delivery.
func (r *Rig) PublishOne(scope auth.Scope) string {
	r.t.Helper()
	receipt := r.Publish(scope, "invoice.paid", `{"invoice":1}`)
	if len(receipt.Deliveries) != 1 {
		r.t.Fatalf("the event has %d deliveries, want 1", len(receipt.Deliveries))
	}
	return receipt.Deliveries[0].ID
}

// PublishTo publishes a report.ready event with a callback URL, and returns the
// id of the delivery to that URL.
func (r *Rig) PublishTo(scope auth.Scope, callbackURL string) string {
	r.t.Helper()
	receipt := r.PublishEvent(scope.Account(), publish.Event{Type: "report.ready", Payload: []byte(`{"report":1}`), CallbackURL: callbackURL})
	return receipt.Deliveries[len(receipt.Deliveries)-1].ID
}

// Withdraw withdraws a delivery's event.
func (r *Rig) Withdraw(scope auth.Scope, deliveryID string) {
	r.t.Helper()
	r.Must(withdraw.Event(r.t.Context(), r.DB, r.Waker.Wake, r.Operator, scope.Account(), r.Delivery(scope, deliveryID).EventID, "A test"))
}
