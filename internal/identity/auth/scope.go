// Package auth says who a caller is and what they may do. Customer data is
// reached only through a Scope, and only this package can make one.
package auth

import (
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/version"
)

// Role is what a caller is to an account.
type Role string

// A user is an owner, a member or a viewer. The other roles are those of API keys,
// and of staff in the two modes of an impersonation.
const (
	Owner       Role = "owner"
	Member      Role = "member"
	Viewer      Role = "viewer"
	operator    Role = "operator"
	accountKey  Role = "customer's API key"
	staffRead   Role = "staff member in read mode"
	staffReplay Role = "staff member in replay mode"
)

// ParseRole reads a person's role as typed.
func ParseRole(typed string) (Role, error) { return input.Choice("role", typed, Owner, Member, Viewer) }

// Action is something beyond reading. Its value finishes "A viewer cannot …".
type Action string

// The actions that a role may be granted.
const (
	Replay        Action = "replay, test or recover"
	EditEndpoints Action = "change endpoints"
	RevealSecrets Action = "reveal signing secrets"
	SeeSensitive  Action = "see sensitive values"
	ManageMembers Action = "manage members"
	Invite        Action = "invite people"
	Promote       Action = "give a member a higher role"
	EditAlerts    Action = "change alert addresses"
	ManageKeys    Action = "manage API keys"
	Consent       Action = "decide on support's access"
)

// permissions is the one place where permissions are decided. What it lacks is denied.
var permissions = map[Role][]Action{
	staffReplay: {Replay},
	accountKey:  {Replay, EditEndpoints, RevealSecrets, SeeSensitive},
	Member:      {Replay, EditEndpoints, RevealSecrets, SeeSensitive},
	Owner:       {Replay, EditEndpoints, RevealSecrets, SeeSensitive, EditAlerts, ManageMembers, Invite, Promote, ManageKeys, Consent},
	operator:    {Replay, EditEndpoints, RevealSecrets, SeeSensitive, EditAlerts, ManageMembers, Invite, Promote, ManageKeys, Consent},
}

// notInFrames is denied in a frame to every role. The operator's app decides who is in
// there, and a login, or its higher role, would outlive that decision.
var notInFrames = []Action{Invite, Promote}

// ActorKind says what sort of caller acted.
type ActorKind string

// The kinds of actor. BySystem is Waybill acting by itself.
const (
	ByPerson ActorKind = "person"
	ByKey    ActorKind = "key"
	ByStaff  ActorKind = "staff"
	BySystem ActorKind = "system"
)

// Actor is who the audit log names: during an impersonation, the staff member.
// It carries no permission.
type Actor struct {
	Name string
	Kind ActorKind
	// Email and Reason are set for staff only. Reason is that of their impersonation.
	Email, Reason string
}

// Address is a person's or a staff member's. It is empty for a key, the command line and the system.
func (a Actor) Address() string {
	if a.Kind == ByPerson {
		return a.Name
	}
	return a.Email
}

// Scope is one caller's access to one account. The zero value names no account
// and has no role, so it finds nothing and may do nothing.
type Scope struct {
	account, accountName, label  string
	actor                        Actor
	role                         Role
	framed                       bool
	integration, revealedEventID string
}

// Account is the account's id, by which every query must filter.
func (s Scope) Account() string { return s.account }

// AccountName is the account's name, for display.
func (s Scope) AccountName() string { return s.accountName }

// Label is the account's badge, such as "Test mode". It is empty for most, and for an account's key.
func (s Scope) Label() string { return s.label }

// Actor is the caller's name, as stored in columns such as requested_by.
func (s Scope) Actor() string { return s.actor.Name }

// Who describes the caller for the audit log.
func (s Scope) Who() Actor { return s.actor }

// Role is the caller's role in the account.
func (s Scope) Role() Role { return s.role }

// Integration is empty unless the caller holds an integration key. Such a caller reaches only the endpoints
// with this integration_id, through the operations that web/api lists for it. A list among those must filter by it.
func (s Scope) Integration() string { return s.integration }

// RevealedEventID is the event whose sensitive values a staff member has revealed on this visit, or "".
func (s Scope) RevealedEventID() string { return s.revealedEventID }

// IsOperator reports whether the caller holds an operator key.
func (s Scope) IsOperator() bool { return s.role == operator }

// May reports whether the caller's role allows the action.
func (s Scope) May(action Action) bool {
	return slices.Contains(permissions[s.role], action) && !s.deniedInFrame(action)
}

func (s Scope) deniedInFrame(action Action) bool {
	return s.framed && slices.Contains(notInFrames, action)
}

// Require refuses an action that the caller's role does not allow.
func (s Scope) Require(action Action) error {
	if s.deniedInFrame(action) {
		return fault.Forbidden("you cannot %s here; manage your team in our app", action)
	}
	if !s.May(action) {
		return fault.Forbidden("a %s cannot %s; ask an owner of this account", s.role, action)
	}
	return nil
}

// RefusePromotion refuses to give a member a role that may do more than their present one, unless the caller may Promote.
func (s Scope) RefusePromotion(present, wanted Role) error {
	if len(permissions[wanted]) > len(permissions[present]) {
		return s.Require(Promote)
	}
	return nil
}

// RefuseStaleRole refuses to set a role, a member's or a staff member's, from a form that showed an earlier one.
func RefuseStaleRole(whose, present, wanted string, opened ...version.Version) error {
	if version.Undoes(version.Of(wanted), version.Of(present), opened...) {
		return fault.Stale("", "the role of %s was changed to %s after you opened the page, so it was not set to %s; choose again if you still want that", whose, present, wanted)
	}
	return nil
}
