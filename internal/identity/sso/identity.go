package sso

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
)

// Identity is who the provider says that somebody is. Issuer and Subject identify them; the rest may change.
type Identity struct {
	Issuer, Subject, Email, Name string
	// Role is empty for somebody who is not shown to be in either group.
	Role auth.StaffRole
	// GroupsUnknown is true if the provider did not get to say what groups they are in.
	GroupsUnknown bool
	// Refusal says why they may not log in, and what did come. It is set whenever Role or Email is empty.
	Refusal error
}

// answer is what the provider said of somebody.
type answer struct {
	claims
	// userinfoFailure is set if the ID token lacked something, and userinfo could not be read.
	userinfoFailure error
}

func (a answer) identity(issuer, subject string, s config.OIDC) Identity {
	email, _ := input.Email("email", a.text("email"))          // an empty one is refused below
	name, _ := input.OptionalLine("name", a.text("name"), 255) // without a usable name, the address serves
	who := Identity{Issuer: issuer, Subject: subject, Email: email, Name: cmp.Or(name, email, subject)}
	claim := groupsClaim(s)
	groups := a.list(claim)
	// At many providers anybody can type any address into their profile.
	unverified := claim == "email" && strings.Trim(string(a.claims["email_verified"]), `"`) != "true"
	switch {
	case unverified:
	case s.AdminGroup != "" && slices.Contains(groups, s.AdminGroup):
		who.Role = auth.Admin
	case s.SupportGroup != "" && slices.Contains(groups, s.SupportGroup):
		who.Role = auth.Support
	}
	who.GroupsUnknown = groups == nil && (a.userinfoFailure != nil || a.leavesOut(claim))
	switch {
	case groups == nil && a.leavesOut(claim):
		who.Refusal = fault.Forbidden("your identity provider left out the claim %q, because you are in too many groups; "+
			"have it send only the groups that are assigned to this application, or give app roles and set WAYBILL_OIDC_GROUPS_CLAIM to roles", claim)
	case email == "":
		who.Refusal = fault.Forbidden(`your identity provider sent no e-mail address for you; it must send the claim "email". %s`, a.whatCame())
	case unverified:
		who.Refusal = fault.Forbidden(`your address gives the role here, and your identity provider did not send "email_verified" as true for %s`, email)
	case len(groups) == 0:
		who.Refusal = fault.Forbidden("your identity provider named no group for %s in the claim %q; "+
			"ask for one that gives access, or check WAYBILL_OIDC_GROUPS_CLAIM and WAYBILL_OIDC_SCOPES. %s", email, claim, a.whatCame())
	case who.Role == "":
		who.Refusal = fault.Forbidden("your login, %s, is in no group that gives access here; ask whoever runs your identity provider. The claim %q has %s", email, claim, some(groups))
	}
	return who
}

func groupsClaim(s config.OIDC) string { return cmp.Or(s.GroupsClaim, "groups") }

func (a answer) whatCame() string {
	text := "The claims that came are " + some(a.names())
	if a.userinfoFailure != nil {
		text += fmt.Sprintf(". Asking its userinfo endpoint for more failed with %.100q", a.userinfoFailure)
	}
	return text
}

func some(all []string) string {
	const most = 25
	text := strings.Join(each.Map(all[:min(len(all), most)], func(name string) string { return fmt.Sprintf("%.80q", name) }), ", ")
	if len(all) > most {
		text += fmt.Sprintf(" and %d more", len(all)-most)
	}
	return text
}
