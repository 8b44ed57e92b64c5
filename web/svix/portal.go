package svix

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
)

const defaultLinkSeconds = 7 * 24 * 3600

type portalAccessIn struct {
	Application  *applicationIn `json:"application"`
	ReadOnly     bool           `json:"readOnly"`
	Capabilities []string       `json:"capabilities"`
	FeatureFlags []string       `json:"featureFlags"`
	Expiry       *int           `json:"expiry"`
	SessionID    string         `json:"sessionId"`
}

type portalAccessOut struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// role refuses capabilities that lie between two roles, rather than grant more or less than was asked.
func (in portalAccessIn) role() (auth.Role, error) {
	switch {
	case in.ReadOnly, slices.Equal(in.Capabilities, []string{"ViewBase"}):
		return auth.Viewer, nil
	case in.Capabilities == nil, slices.Contains(in.Capabilities, "ManageEndpoint") && slices.Contains(in.Capabilities, "CreateAttempts"):
		return auth.Member, nil
	}
	return "", fault.Invalid("capabilities", "must be ViewBase alone, for a viewer, or include ManageEndpoint and CreateAttempts, for a member")
}

var mailboxName = regexp.MustCompile(`^[\w-]{1,64}$`)

// visitor is the name in the portal and its activity log. Svix's request names nobody,
// and a link needs an address, so it gets one that can never receive mail.
func (in portalAccessIn) visitor() string {
	name := cmp.Or(in.SessionID, "visitor")
	if !mailboxName.MatchString(name) {
		name = fmt.Sprintf("%.8x", sha256.Sum256([]byte(name)))
	}
	return name + "@portal.invalid"
}

func (s *server) portalAccess(c *call, in portalAccessIn) (reply, error) {
	role, err := in.role()
	if err := cmp.Or(err, unserved(len(in.FeatureFlags) > 0, "featureFlags", "every customer sees every event type")); err != nil {
		return reply{}, err
	}
	request := loginlink.LinkRequest{Email: in.visitor(), Role: string(role), ExpiresInSeconds: cmp.Or(in.Expiry, new(defaultLinkSeconds))}
	link, err := s.Links.MakePortalLink(c.ctx, c.operator, c.account, request)
	if fault.Is(err, fault.KindNotFound) && in.Application != nil {
		if _, _, err := s.ensure(c, c.account, *in.Application); err != nil {
			return reply{}, err
		}
		link, err = s.Links.MakePortalLink(c.ctx, c.operator, c.account, request)
	}
	if err != nil {
		return reply{}, err
	}
	address, err := url.Parse(link.URL)
	if err != nil {
		return reply{}, fmt.Errorf("reading the token of a portal link: %w", err)
	}
	return answer(http.StatusOK, portalAccessOut{link.URL, address.Query().Get("token")})
}
