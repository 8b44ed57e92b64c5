package diagnosis

import (
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// Teams gives an HTTP status as its code, and Slack a name.
var (
	deniedCodes    = []string{"401", "403", "invalid_auth", "invalid_token", "not_authed", "token_expired", "token_revoked", "missing_scope"}
	noChannelCodes = []string{"404", "channel_not_found", "channel_is_archived", "is_archived", "not_in_channel", "no_service"}
)

// refused explains a 2xx in which a chat service said that it did not take the message.
func refused(status int, code string) Explanation {
	e := Explanation{
		Label:    fmt.Sprintf("%d, but refused: %s", status, code),
		Headline: "The chat service answered that it did not post the message.",
	}
	switch {
	case code == attempt.UnnamedRefusal:
		e.Label = fmt.Sprintf("%d, but refused", status)
		e.Advice = "It gave no code that we know. Check that the channel and its webhook still exist."
	case transform.Throttled(&code):
		e.Advice = "It is getting too many. Send it fewer event types, and keep the endpoint's rate limit at 1 a second."
	case slices.Contains(deniedCodes, code):
		e.Advice, e.NeedsFix = "It no longer lets this webhook post. Make a new one there, and give the endpoint its URL or token.", true
	case slices.Contains(noChannelCodes, code):
		e.Advice, e.NeedsFix = "It cannot reach the channel. Check that the channel and its webhook still exist.", true
	default:
		e.Advice = "Look the code up in its documentation, and check that the channel and its webhook still exist."
	}
	return e
}
