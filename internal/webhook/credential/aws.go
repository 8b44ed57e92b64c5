package credential

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
)

// The fields that a refusal of AWS credentials names.
const (
	KeyIDField     = "aws.access_key_id"
	SecretKeyField = "aws.secret_access_key"
	RoleField      = "aws.role_arn"
)

const amazonSecretLength = 40

// These leave lengths to the code, for a pattern that counts to hundreds takes as many kilobytes in every process.
var (
	// roleARN captures the prefix up to the account, the account, and the role's path and name.
	roleARN     = regexp.MustCompile(`^((?i:arn:aws[a-z-]*:iam::))([0-9]{12}):(?i:role)/([\w+=,.@/-]+)$`)
	amazonKeyID = regexp.MustCompile(`^A[A-Z0-9]{15,}$`)
	// anyKeyID leaves out the marks that part an Authorization header.
	anyKeyID = regexp.MustCompile(`^[\w.@:+$~-]+$`)
)

// AWS holds either a key or a role, and where it is used. It is stored as sealed JSON, so its field names never change.
type AWS struct {
	Region          string `json:"region,omitempty"`
	AccessKeyID     string `json:"access_key_id,omitempty"`
	SecretAccessKey string `json:"secret_access_key,omitempty"`
	RoleARN         string `json:"role_arn,omitempty"`
	EventBus        string `json:"event_bus,omitempty"`
	// ExternalID is the account's.
	ExternalID string `json:"external_id,omitempty"`
}

// Check returns the key or the role as it should be stored. What is masked or left out is taken from
// stored. Only a key for Amazon's own services has a known shape.
func (a AWS) Check(stored AWS, atAmazon bool) (_ AWS, err error) {
	a.AccessKeyID, a.RoleARN = strings.TrimSpace(a.AccessKeyID), strings.TrimSpace(a.RoleARN)
	if a.AccessKeyID+a.RoleARN == "" && keeps(a.SecretAccessKey) {
		a.AccessKeyID, a.RoleARN = stored.AccessKeyID, stored.RoleARN
	}
	if a.RoleARN != "" {
		return a.checkRole()
	}
	if atAmazon {
		a.AccessKeyID = strings.ToUpper(a.AccessKeyID)
	}
	switch {
	case a.AccessKeyID == "":
		return a, fault.Invalid(KeyIDField, "is required")
	case len(a.AccessKeyID) > maxFieldBytes, !anyKeyID.MatchString(a.AccessKeyID), atAmazon && !amazonKeyID.MatchString(a.AccessKeyID):
		// It is not quoted, for it may be the secret in the wrong field.
		return a, fault.Invalid(KeyIDField, "is not an access key's id; at AWS that is 20 letters and digits, and begins with AKIA")
	case atAmazon && strings.HasPrefix(a.AccessKeyID, "ASIA"):
		return a, fault.Invalid(KeyIDField, "is a temporary key, which ends within hours; give one that begins with AKIA")
	case !keeps(a.SecretAccessKey):
		a.SecretAccessKey, err = input.Line(SecretKeyField, a.SecretAccessKey, maxFieldBytes)
	case stored.AccessKeyID == "":
		err = fault.Invalid(SecretKeyField, "is required")
	case a.AccessKeyID != stored.AccessKeyID:
		err = fault.Invalid(SecretKeyField, "must be typed again, because the access key's id has changed")
	default:
		a.SecretAccessKey = stored.SecretAccessKey
	}
	if n := len(a.SecretAccessKey); atAmazon && n != amazonSecretLength {
		err = cmp.Or(err, fault.Invalid(SecretKeyField, "has %d characters, and AWS's have %d; copy the whole of it again", n, amazonSecretLength))
	}
	return a, err
}

func (a AWS) checkRole() (AWS, error) {
	if a.AccessKeyID != "" || !keeps(a.SecretAccessKey) {
		return a, fault.Invalid(RoleField, "cannot go with an access key; give one of the two, and leave the other empty")
	}
	m := roleARN.FindStringSubmatch(a.RoleARN)
	if m == nil || len(a.RoleARN) > maxFieldBytes {
		return a, fault.Invalid(RoleField, "must be a role's ARN, as in arn:aws:iam::123456789012:role/webhooks")
	}
	a.RoleARN, a.SecretAccessKey = strings.ToLower(m[1])+m[2]+":role/"+m[3], ""
	return a, nil
}
