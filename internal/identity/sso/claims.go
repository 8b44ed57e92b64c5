package sso

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// claims are the members of an ID token and of userinfo. The operator chooses which one has the groups.
type claims map[string]json.RawMessage

// find takes a name as it is, since one may be a URL, or else as a path such as realm_access.roles.
func (c claims) find(name string) json.RawMessage {
	if value, ok := c[name]; ok {
		return value
	}
	outer, rest, _ := strings.Cut(name, ".")
	var inner claims
	if json.Unmarshal(c[outer], &inner) != nil {
		return nil
	}
	return inner.find(rest)
}

func (c claims) text(name string) (value string) {
	_ = json.Unmarshal(c[name], &value) // anything else counts as absent
	return value
}

// list is nil if the claim is absent. Some providers send a string for a single group.
func (c claims) list(name string) []string {
	var many []string
	if json.Unmarshal(c.find(name), &many) == nil {
		return many
	}
	var one string
	if json.Unmarshal(c.find(name), &one) == nil {
		return []string{one}
	}
	return nil
}

// leavesOut reports whether the token points elsewhere for a claim, as Entra's does for over 200 groups.
func (c claims) leavesOut(name string) bool {
	return c.find("_claim_names."+name) != nil || name == "groups" && c["hasgroups"] != nil
}

// fillFrom adds what c lacks.
func (c claims) fillFrom(other claims) {
	for name, value := range other {
		if own := string(c[name]); own == "" || own == "null" || own == `""` {
			c[name] = value
		}
	}
}

func (c claims) names() []string { return slices.Sorted(maps.Keys(c)) }
