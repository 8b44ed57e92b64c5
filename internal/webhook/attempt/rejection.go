package attempt

import (
	"net/http"
	"slices"
)

// Rejections are the statuses with which a working endpoint refuses one event. The
// other 4xx, such as 401, 404 and 429, meet every event alike, as an outage does.
var Rejections = []int32{
	http.StatusBadRequest, http.StatusPaymentRequired, http.StatusNotAcceptable, http.StatusConflict,
	http.StatusPreconditionFailed, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType,
	http.StatusUnprocessableEntity, http.StatusLocked, http.StatusFailedDependency,
}

// Rejected reports whether the receiver answered with one of the Rejections.
func (o Outcome) Rejected() bool { return o.Status != nil && slices.Contains(Rejections, *o.Status) }
