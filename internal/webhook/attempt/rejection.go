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

// RejectionCodes are the refusals that are about one event. AWS also answers 400 for a missing queue, or to throttle.
var RejectionCodes = []string{"InvalidMessageContents", "InvalidParameterValue", "ValidationException", "EntityTooLarge"}

// Rejected reports whether the receiver answered with one of the Rejections, and with no code but one of the RejectionCodes.
func (o Outcome) Rejected() bool {
	return o.Status != nil && slices.Contains(Rejections, *o.Status) && (o.Refusal == nil || slices.Contains(RejectionCodes, *o.Refusal))
}
