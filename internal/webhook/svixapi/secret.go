package svixapi

import (
	"encoding/base64"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

// ParseSecret gives a secret its whsec_, which Svix lets one leave out. Without
// it, Waybill would sign with the text and not with what that decodes to. An Ed25519 key stays as it is.
func ParseSecret(field, typed string) (string, error) {
	if signature.IsKey(typed) {
		return strings.TrimSpace(typed), nil
	}
	encoded := strings.TrimPrefix(strings.TrimSpace(typed), "whsec_")
	if _, err := base64.StdEncoding.DecodeString(encoded); err != nil {
		return "", fault.Invalid(field, "must be standard base64, with or without whsec_ before it")
	}
	return "whsec_" + encoded, nil
}
