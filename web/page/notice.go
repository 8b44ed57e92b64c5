package page

import (
	"net/http"

	"github.com/labstack/echo/v4"
)

// Notice names a flash message. It travels in the URL as ?done=, and not in a
// cookie, so one tab never shows another's.
type Notice string

// The notices. Their texts are below.
const (
	EndpointAdded       Notice = "added"
	EndpointSaved       Notice = "saved"
	VersionChanged      Notice = "version"
	EndpointDeleted     Notice = "deleted"
	Dismissed           Notice = "dismissed"
	Replayed            Notice = "replayed"
	DeliveredSince      Notice = "delivered"
	WentStale           Notice = "went-stale"
	NoneTicked          Notice = "unticked"
	RoleSaved           Notice = "role"
	MemberRemoved       Notice = "removed"
	InvitationMailed    Notice = "invited"
	InvitationWithdrawn Notice = "withdrawn"
	VisitorEnded        Notice = "link-ended"
	Joined              Notice = "joined"
	KeyRevoked          Notice = "revoked"
	IntegrationEnded    Notice = "integration-ended"
	AlertsSaved         Notice = "alerts"
	PasswordChanged     Notice = "password"
	StaffAdded          Notice = "staff"
	ImpersonationEnded  Notice = "ended"
	TOTPOff             Notice = "totp-off"
	PlanSaved           Notice = "plan"
	HoldPlaced          Notice = "held"
	HoldReleased        Notice = "released"
	EventWithdrawn      Notice = "event-withdrawn"
	PayloadErased       Notice = "erased"
	RuleSaved           Notice = "rule"
	SupportAccessSaved  Notice = "support"
	AccessApproved      Notice = "approved"
	AccessRefused       Notice = "refused"
	AccessGivenUp       Notice = "given-up"
)

var notices = map[Notice]string{
	EndpointAdded:       "The endpoint was added. Reveal its signing secret below to verify what it receives.",
	EndpointSaved:       "The endpoint was saved.",
	VersionChanged:      "The version was changed. Every request from now on has it, retries too.",
	EndpointDeleted:     "The endpoint was deleted.",
	Dismissed:           "Those events are no longer offered. You can still recover them by range.",
	Replayed:            "The replay is queued. Its result appears here.",
	WentStale:           "It has gone stale in the meantime, so it was not sent. You can still send it from here.",
	DeliveredSince:      "It was delivered in the meantime, so it was not sent again.",
	RoleSaved:           "The role was saved.",
	MemberRemoved:       "They were removed, and their access ended at once.",
	InvitationMailed:    "The invitation was mailed.",
	InvitationWithdrawn: "The invitation was withdrawn.",
	VisitorEnded:        "Their access through portal links has ended. A new link from our app lets them in again.",
	Joined:              "You have joined the account. Log in with the password that you already have.",
	KeyRevoked:          "The key was revoked.",
	IntegrationEnded:    "The key was revoked, and the endpoints that it made are disabled.",
	AlertsSaved:         "The alert addresses were saved.",
	PasswordChanged:     "Your password was changed, and you were logged out everywhere else.",
	StaffAdded:          "They were added, and can log in now.",
	ImpersonationEnded:  "Your visit has ended.",
	TOTPOff:             "Your second factor is off, and you were logged out everywhere else.",
	PlanSaved:           "The plan was saved.",
	HoldPlaced:          "Sending is held. Requests that were in flight finish.",
	HoldReleased:        "The hold was released. What it held is on its way, unless it is withdrawn or another hold covers it.",
	EventWithdrawn:      "The event was withdrawn.",
	PayloadErased:       "The payload was erased.",
	RuleSaved:           "The rule was saved.",
	SupportAccessSaved:  "Support access was saved.",
	AccessApproved:      "Their request was approved.",
	AccessRefused:       "They have no access now.",
	AccessGivenUp:       "Your request was given up.",
}

// NoticeIn is the text of the notice that a request's address names, or empty.
func NoticeIn(c echo.Context) string { return notices[Notice(c.QueryParam("done"))] }

// Done redirects to a page that shows a notice.
func (req Request) Done(n Notice, path string) error {
	return req.Redirect(http.StatusSeeOther, path+"?done="+string(n))
}
