package sso

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
)

// Identity is who the provider says that somebody is. Issuer and Subject identify them; the rest may change.
type Identity struct {
	Issuer, Subject, Email, Name string
	// Role is empty for somebody outside both groups.
	Role      auth.StaffRole
	HasGroups bool
}

type claims struct {
	Email  string `json:"email"`
	Name   string `json:"name"`
	Groups groups `json:"groups"`
}

type groups []string

// UnmarshalJSON also takes a string, which some providers send for a single group.
func (g *groups) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(g))
}

func (c claims) identity(issuer, subject string, s config.OIDC) (Identity, error) {
	email, err := input.Email("email", c.Email)
	if err != nil {
		return Identity{}, fault.Forbidden(`your identity provider sent no e-mail address for you; it must send the claim "email"`)
	}
	name, _ := input.OptionalLine("name", c.Name, 255) // without a usable name, the address serves
	who := Identity{Issuer: issuer, Subject: subject, Email: email, Name: cmp.Or(name, email), HasGroups: len(c.Groups) > 0}
	switch {
	case s.AdminGroup != "" && slices.Contains(c.Groups, s.AdminGroup):
		who.Role = auth.Admin
	case s.SupportGroup != "" && slices.Contains(c.Groups, s.SupportGroup):
		who.Role = auth.Support
	}
	return who, nil
}
