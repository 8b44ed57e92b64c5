package transform

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/waybill-project/waybill/internal/base/rawjson"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// RefusalBytes is how much of a 2xx's body must be read to tell a refusal. It is 0 for a service that refuses only by its status.
func (f Format) RefusalBytes() int {
	if f == Slack || f == Teams {
		return 4096
	}
	return 0
}

// Refusal returns the error code with which a service refused a message inside a 2xx, or nil if it
// did not. A code is stored unsealed and outlives an erasure, so it is never free text from the body.
func (f Format) Refusal(body []byte) *string {
	switch f {
	case Teams:
		return teamsRefusal(bytes.TrimSpace(body))
	case Slack:
		return slackRefusal(body)
	}
	return nil
}

var throttledCodes = []string{"429", "rate_limited", "ratelimited", "message_limit_exceeded"}

// Throttled reports whether a refusal, which may be nil, means what a 429 does.
func Throttled(refusal *string) bool {
	return refusal != nil && slices.Contains(throttledCodes, *refusal)
}

// These are anchored, so that a receiver which echoes the message is not taken to refuse it.
var (
	teamsCode    = regexp.MustCompile(`^"?(?:Webhook message delivery failed with error: )?Microsoft Teams endpoint returned HTTP error ([1-5]\d\d)\b`)
	teamsFailure = regexp.MustCompile(`^"?Webhook message delivery failed`)
)

// teamsRefusal reads an incoming-webhook connector, which answers 200 whatever Teams told it.
func teamsRefusal(body []byte) *string {
	if match := teamsCode.FindSubmatch(body); match != nil {
		return new(string(match[1]))
	}
	if teamsFailure.Match(body) {
		return new(attempt.UnnamedRefusal)
	}
	return nil
}

var slackCodes = []string{
	"access_denied", "account_inactive", "action_prohibited", "channel_is_archived", "channel_not_found", "ekm_access_denied", "fatal_error",
	"internal_error", "invalid_arguments", "invalid_auth", "invalid_blocks", "invalid_blocks_format", "invalid_json", "invalid_payload",
	"invalid_token", "is_archived", "message_limit_exceeded", "missing_scope", "msg_blocks_too_long", "msg_too_long", "no_permission",
	"no_service", "no_text", "not_allowed_token_type", "not_authed", "not_in_channel", "rate_limited", "ratelimited", "request_timeout",
	"restricted_action", "service_unavailable", "token_expired", "token_revoked",
}

// slackRefusal reads Slack's Web API, which answers 200 with "ok": false. The body may have been cut short.
func slackRefusal(body []byte) *string {
	refused, code := false, ""
	for key, value := range rawjson.Members(body) {
		switch string(key) {
		case `"ok"`:
			refused = string(value) == "false"
		case `"error"`:
			_ = json.Unmarshal(value, &code) // anything but a string is no code
		}
	}
	switch {
	case !refused:
		return nil
	case slices.Contains(slackCodes, code):
		return &code
	}
	return new(attempt.UnnamedRefusal)
}
