package web

import (
	"fmt"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/numtext"
)

// notice names a flash message. It travels in the URL as ?done=, and not in a
// cookie, so one tab never shows another's.
type notice string

const (
	endpointAdded       notice = "added"
	endpointSaved       notice = "saved"
	endpointDeleted     notice = "deleted"
	dismissed           notice = "dismissed"
	replayed            notice = "replayed"
	replayedMatches     notice = "matched"
	noneTicked          notice = "unticked"
	noneMatched         notice = "unmatched"
	roleSaved           notice = "role"
	memberRemoved       notice = "removed"
	invitationMailed    notice = "invited"
	invitationWithdrawn notice = "withdrawn"
	visitorEnded        notice = "link-ended"
	joined              notice = "joined"
	keyRevoked          notice = "revoked"
	alertsSaved         notice = "alerts"
	passwordChanged     notice = "password"
	staffAdded          notice = "staff"
	impersonationEnded  notice = "ended"
	totpOff             notice = "totp-off"
	planSaved           notice = "plan"
	holdPlaced          notice = "held"
	broadcastStopped    notice = "broadcast-stopped"
	holdReleased        notice = "released"
	eventWithdrawn      notice = "event-withdrawn"
	payloadErased       notice = "erased"
	ruleSaved           notice = "rule"
)

var notices = map[notice]string{
	endpointAdded:       "The endpoint was added. Reveal its signing secret below to verify what it receives.",
	endpointSaved:       "The endpoint was saved.",
	endpointDeleted:     "The endpoint was deleted.",
	dismissed:           "Those events are no longer offered. You can still recover them by range.",
	roleSaved:           "The role was saved.",
	memberRemoved:       "They were removed, and their access ended at once.",
	invitationMailed:    "The invitation was mailed.",
	invitationWithdrawn: "The invitation was withdrawn.",
	visitorEnded:        "Their access through portal links has ended. A new link from our app lets them in again.",
	joined:              "You have joined the account. Log in with the password that you already have.",
	keyRevoked:          "The key was revoked.",
	alertsSaved:         "The alert addresses were saved.",
	passwordChanged:     "Your password was changed, and you were logged out everywhere else.",
	staffAdded:          "They were added, and can log in now.",
	impersonationEnded:  "Your visit has ended.",
	totpOff:             "Your second factor is off, and you were logged out everywhere else.",
	planSaved:           "The plan was saved.",
	holdPlaced:          "Sending is held. Requests that were in flight finish.",
	broadcastStopped:    "The broadcast publishes no more. What it has published stays.",
	holdReleased:        "The hold was released. What it held is sent at a pace.",
	eventWithdrawn:      "The event was withdrawn.",
	payloadErased:       "The payload was erased.",
	ruleSaved:           "The rule was saved.",
}

// refusals are the notices that say why nothing was done.
var refusals = map[notice]string{
	noneTicked:  "No delivery was selected, so none was replayed. Tick the ones to replay.",
	noneMatched: "No delivery to an active endpoint matches any longer, so none was replayed.",
}

func noticeIn(c echo.Context) string {
	var taken, chosen uint
	if _, err := fmt.Sscanf(c.QueryParam("done"), string(replayedMatches)+"-%d", &taken); err == nil {
		return fmt.Sprintf("Replaying the %s that matched. Results appear here as they come.", numtext.Number(int(taken)))
	}
	if _, err := fmt.Sscanf(c.QueryParam("done"), string(replayed)+"-%d-%d", &taken, &chosen); err != nil {
		return notices[notice(c.QueryParam("done"))]
	}
	if taken < chosen {
		return fmt.Sprintf("Replaying %d of the %d selected. The others have no active endpoint.", taken, chosen)
	}
	return fmt.Sprintf("Replaying the %d selected. Results appear here as they come.", taken)
}

func (req request) done(n notice, path string) error {
	return req.Redirect(http.StatusSeeOther, path+"?done="+string(n))
}
