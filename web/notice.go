package web

import (
	"fmt"
	"net/http"

	"github.com/labstack/echo/v4"
)

// notice names a confirmation. It travels in the URL, so two tabs never take
// each other's.
type notice string

const (
	endpointAdded   notice = "added"
	endpointSaved   notice = "saved"
	endpointDeleted notice = "deleted"
	dismissed       notice = "dismissed"
	replayed        notice = "replayed"
)

var notices = map[notice]string{
	endpointAdded:   "The endpoint was added. Reveal its signing secret below to verify what it receives.",
	endpointSaved:   "The endpoint was saved.",
	endpointDeleted: "The endpoint was deleted.",
	dismissed:       "Those events are no longer offered. You can still recover them by range.",
}

func noticeIn(c echo.Context) string {
	var taken, chosen uint
	if _, err := fmt.Sscanf(c.QueryParam("done"), string(replayed)+"-%d-%d", &taken, &chosen); err != nil {
		return notices[notice(c.QueryParam("done"))]
	}
	if taken < chosen {
		return fmt.Sprintf("Replaying %d of the %d selected. The others have no active endpoint.", taken, chosen)
	}
	return fmt.Sprintf("Replaying the %d selected. Results appear here as they come.", taken)
}

func (v visit) done(n notice, path string) error {
	return v.Redirect(http.StatusSeeOther, path+"?done="+string(n))
}
