package audit

// The actions on keys' expiry and on the callback secret.
const (
	WarnedOfKeyExpiry     Action = "warned of the expiry of the API key"
	RotatedCallbackSecret Action = "rotated the secret of"
)
