package cloud

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
)

// RefusalBytes is how much of a response is read for its code.
const RefusalBytes = 8 << 10

// maxCodeBytes is the most that attempts.refusal holds.
const maxCodeBytes = 64

// Unconfirmed is the refusal of a 2xx that had no id for the event, and no error code either.
const Unconfirmed = "unconfirmed"

var (
	xmlCode = regexp.MustCompile(`<Code>([^<]*)</Code>`)
	// fitCode keeps free text, which may repeat the request, from being stored as a code.
	fitCode = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.]*$`)
)

// reply has the fields of SQS's and EventBridge's responses that say how it went.
type reply struct {
	Type      string `json:"__type"`
	MessageID string `json:"MessageId"`
	Entries   []replyEntry
}

type replyEntry struct {
	EventID   string `json:"EventId"`
	ErrorCode string
}

func (r reply) entry() replyEntry {
	if len(r.Entries) == 0 {
		return replyEntry{}
	}
	return r.Entries[0]
}

// Refusal is the error code in a service's response, or nil if it has none.
func (k Kind) Refusal(status int, body []byte) *string {
	var r reply
	_ = json.Unmarshal(body, &r) // S3 answers in XML
	if status/100 == 2 && services[k].accepted(r) {
		return nil
	}
	// A type may be written as com.amazonaws.sqs#QueueDoesNotExist.
	code := cmp.Or(r.entry().ErrorCode, r.Type[strings.LastIndex(r.Type, "#")+1:])
	if m := xmlCode.FindSubmatch(body); code == "" && m != nil {
		code = string(m[1])
	}
	switch {
	case len(code) <= maxCodeBytes && fitCode.MatchString(code):
		return &code
	case status/100 == 2:
		return new(Unconfirmed)
	}
	return nil
}

// Trouble is what several codes, of one service or of all, have in common.
type Trouble int

// The troubles. Other is that of a code that we do not know.
const (
	Other Trouble = iota
	Missing
	Denied
	DeniedByKMS
	UnknownKey
	BadSignature
	WrongRegion
	Throttled
	TooLarge
	// Invalid is what SQS and EventBridge say of an event that is too large, and of other things.
	Invalid
	BadCharacter
	BadJSON
	ClockSkew
)

// TroubleOf sorts a refusal, which may be nil.
func TroubleOf(refusal *string) Trouble {
	if refusal == nil {
		return Other
	}
	switch strings.TrimSuffix(*refusal, "Exception") {
	case "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue", "InvalidAddress", "NoSuchBucket", "ResourceNotFound":
		return Missing
	case "AccessDenied", "AllAccessDisabled", "NotAuthorizedForSource", "NotAuthorizedForDetailType":
		return Denied
	case "KmsAccessDenied", "KmsDisabled", "KmsNotFound", "KmsInvalidState", "KMS.AccessDenied", "KMS.Disabled", "KMS.NotFound":
		return DeniedByKMS
	case "InvalidClientTokenId", "UnrecognizedClient", "InvalidAccessKeyId", "InvalidToken", "ExpiredToken":
		return UnknownKey
	case "SignatureDoesNotMatch", "InvalidSignature":
		return BadSignature
	case "PermanentRedirect", "TemporaryRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraint", "InvalidRegion":
		return WrongRegion
	case "RequestThrottled", "Throttling", "SlowDown", "KmsThrottled", "KMS.Throttling":
		return Throttled
	case "EntityTooLarge":
		return TooLarge
	case "InvalidParameterValue", "Validation":
		return Invalid
	case "InvalidMessageContents":
		return BadCharacter
	case "MalformedDetail":
		return BadJSON
	case "RequestTimeTooSkewed", "RequestExpired":
		return ClockSkew
	}
	return Other
}
