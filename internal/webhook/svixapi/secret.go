package svixapi

import (
	"encoding/base64"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
)

// ParseSecret gives a secret its whsec_, which Svix lets one leave out. Without
// it, Waybill would sign with the text and not with what that decodes to.
func ParseSecret(field, typed string) (string, error) {
	encoded := strings.TrimPrefix(strings.TrimSpace(typed), "whsec_")
	if strings.HasPrefix(encoded, "whsk_") || strings.HasPrefix(encoded, "whpk_") {
		return "", fault.Invalid(field, "is an ed25519 key; Waybill signs with HMAC-SHA256 alone")
	}
	if _, err := base64.StdEncoding.DecodeString(encoded); err != nil {
		return "", fault.Invalid(field, "must be standard base64, with or without whsec_ before it")
	}
	return "whsec_" + encoded, nil
}
