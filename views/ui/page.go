// Package ui has what the rooms share: the layout, forms, badges, times and the pages' paths.
// Like every component, these take plain values and do no I/O.
package ui

import (
	"time"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/platform/brand"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
)

// Page is what every page knows about its request.
type Page struct {
	// Now is the database's time, which also decides when a send is due.
	Now time.Time
	// Zone is the reader's, as far as the server knows it.
	Zone   *time.Location
	Brand  brand.Brand
	Person auth.Person
	// Staff is the zero value unless a staff member is in the console or impersonating.
	Staff auth.Staff
	// OtherLogin is a link to the login page, set when a user asks for an account that they are not a member of.
	OtherLogin string
	// Scope is the zero value on a page outside any account.
	Scope auth.Scope
	// Home is where the logo leads: the account that the request is about, the console, or else "/".
	Home string
	// Notice confirms the action that led here.
	Notice string
	// UnknownTypes are the doubtful subscriptions of an endpoint that has just been saved.
	UnknownTypes []eventtype.Unknown
	Demo         bool
	Sources      diagnosis.Sources
	BaseURL      string
	// Holds are the operator's on the account.
	Holds hold.Notices
	// AccessRequests are those of staff that the reader, as an owner, can answer or end.
	AccessRequests []consent.Request
	// Hidden is what the account is not offered.
	Hidden hide.Parts
	// Embedded is true inside a frame in the operator's own app.
	Embedded bool
	// CanMail is false if no mail server is set up.
	CanMail bool
	// OffersSignOn and StaffPasswords are the ways in that staff have.
	OffersSignOn, StaffPasswords bool
	// CustomerPasswords is false if portal links are the customers' only way in.
	CustomerPasswords bool
}

// Screen is what a page tells the layout about itself.
type Screen struct {
	Title string
	// Section is the tab that the page belongs under, or the path of one of that tab's pages.
	Section string
	// Refresh is how often the regions marked data-live are fetched again.
	Refresh RefreshSeconds
}

// RefreshSeconds is the time between a page's refreshes. The zero value is never.
type RefreshSeconds int

// The intervals of live pages.
const (
	// RefreshFast is for a page that awaits a result at any moment.
	RefreshFast RefreshSeconds = 1
	RefreshSlow RefreshSeconds = 5
)

// Form is the state of a form that was refused.
type Form struct {
	// Field is the input at fault, or empty if the fault is the whole form's.
	Field, Error string
}

// MaySend reports whether the reader may ask for a send of an event type now.
func (p Page) MaySend(eventType string) bool {
	return p.Scope.May(auth.Replay) && p.Holds.Of(eventType) == nil
}
