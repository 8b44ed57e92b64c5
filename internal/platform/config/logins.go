package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// OIDC is the staff's identity provider. Issuer is empty if there is none.
type OIDC struct {
	Issuer       string `env:"WAYBILL_OIDC_ISSUER"`
	ClientID     string `env:"WAYBILL_OIDC_CLIENT_ID"`
	ClientSecret string `env:"WAYBILL_OIDC_CLIENT_SECRET"`
	AdminGroup   string `env:"WAYBILL_OIDC_ADMIN_GROUP"`
	SupportGroup string `env:"WAYBILL_OIDC_SUPPORT_GROUP"`
	// Scopes and GroupsClaim are empty for the usual ones.
	Scopes      string `env:"WAYBILL_OIDC_SCOPES"`
	GroupsClaim string `env:"WAYBILL_OIDC_GROUPS_CLAIM"`
}

func (s Settings) checkLogins() error {
	switch o := s.OIDC; {
	case o == OIDC{} && s.StaffPasswords:
		return nil
	case o == OIDC{}:
		return errors.New("WAYBILL_STAFF_PASSWORDS is false and WAYBILL_OIDC_ISSUER is not set, so no staff could log in")
	case !IsWebURL(o.Issuer) || strings.Contains(o.Issuer, "/.well-known/"):
		return fmt.Errorf("WAYBILL_OIDC_ISSUER is %q; it must be the provider's URL without /.well-known, such as https://login.example.com", o.Issuer)
	case o.ClientID == "":
		return errors.New("WAYBILL_OIDC_CLIENT_ID is not set; single sign-on needs it")
	case o.AdminGroup == "" && o.SupportGroup == "":
		return errors.New("WAYBILL_OIDC_ADMIN_GROUP and WAYBILL_OIDC_SUPPORT_GROUP are not set; single sign-on lets in only those groups")
	}
	return nil
}

// Origins are web origins as a browser writes them. A host may begin with "*.", for any subdomain.
type Origins []string

var validOrigin = regexp.MustCompile(`^https?://(\*\.[a-z0-9-]+\.)?[a-z0-9-]+(\.[a-z0-9-]+)*(:\d{1,5})?$`)

// UnmarshalText reads entries separated by commas or spaces.
func (o *Origins) UnmarshalText(text []byte) error {
	for entry := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(string(text)), ",", " ")) {
		usualPort := ":80"
		if strings.HasPrefix(entry, "https:") {
			usualPort = ":443"
		}
		if entry = strings.TrimSuffix(strings.TrimRight(entry, "/"), usualPort); !validOrigin.MatchString(entry) {
			return fmt.Errorf("%q is not an origin", entry)
		}
		*o = append(*o, entry)
	}
	return nil
}
