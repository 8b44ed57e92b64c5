package auth

import (
	"time"

	"github.com/waybill-project/waybill/internal/base/input"
)

// KeyRole is the role of an account's API key, as it is typed, stored and shown.
type KeyRole string

// An integration key is a member's, confined to the endpoints that it made.
const (
	MemberKey      KeyRole = "member"
	ViewerKey      KeyRole = "viewer"
	IntegrationKey KeyRole = "integration"
)

// keyRoles gives each key's Scope its Role. A viewer's key is a Viewer in every respect.
var keyRoles = map[KeyRole]Role{MemberKey: accountKey, ViewerKey: Viewer, IntegrationKey: accountKey}

// ParseKeyRole reads a key's role as typed.
func ParseKeyRole(typed string) (KeyRole, error) {
	return input.Choice("role", typed, MemberKey, ViewerKey, IntegrationKey)
}

// HeldKey describes the key that a Caller holds. It is the zero value for the key in the settings.
type HeldKey struct {
	ID, Name string
	// AccountID and Role are empty for an operator key.
	AccountID string
	Role      KeyRole
	ExpiresAt *time.Time
}
